"""The napari plugin. napari finds it through `napari.yaml`; nothing else imports it."""

from typicalcut.foundations.extras import require

require("napari", "napari")
