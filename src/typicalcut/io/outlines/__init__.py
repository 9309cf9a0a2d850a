"""Labels as outlines: the files of ImageJ, QuPath, QGIS, COCO and labelme."""
