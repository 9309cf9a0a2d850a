name: typicalcut
display_name: typicalcut
categories: [Segmentation, Annotation]
contributions:
  commands:
    - id: typicalcut.panel
      title: Segment, correct and learn
      python_name: typicalcut.plugin.panel:Panel
    - id: typicalcut.sample
      title: Open the coffee photo
      python_name: typicalcut.plugin.layers:sample
  widgets:
    - command: typicalcut.panel
      display_name: Segment
  sample_data:
    - command: typicalcut.sample
      key: coffee
      display_name: Coffee
