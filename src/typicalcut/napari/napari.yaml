name: typicalcut
display_name: typicalcut
categories: [Segmentation, Annotation]
contributions:
  commands:
    - id: typicalcut.panel
      title: Segment, correct and learn
      python_name: typicalcut.napari.panel:Panel
    - id: typicalcut.sample
      title: Open the coffee photo
      python_name: typicalcut.napari.layers:sample
  widgets:
    - command: typicalcut.panel
      display_name: Segment
  sample_data:
    - command: typicalcut.sample
      key: coffee
      display_name: Coffee
