"""The napari plugin. napari finds it through `napari.yaml`; nothing else imports it."""

from typicalcut.core.extras import require

require("napari", "napari")
