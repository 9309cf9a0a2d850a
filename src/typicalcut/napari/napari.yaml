name: typicalcut
display_name: typicalcut
categories: [Segmentation, Annotation]
contributions:
  commands:
    - id: typicalcut.panel
      title: Segment, correct and learn
      python_name: typicalcut.napari.panel:Panel
    - id: typicalcut.coffee
      title: Open the coffee photo
      python_name: typicalcut.napari.layers:coffee
    - id: typicalcut.tissue
      title: Open the stained tissue
      python_name: typicalcut.napari.layers:tissue
  widgets:
    - command: typicalcut.panel
      display_name: Segment
  sample_data:
    - command: typicalcut.coffee
      key: coffee
      display_name: Coffee
    - command: typicalcut.tissue
      key: tissue
      display_name: Tissue
