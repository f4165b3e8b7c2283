site_name: betahat
site_description: Regression that explains and predicts.
theme:
  name: material
  font: false
  palette:
    primary: teal
  features: [navigation.sections, navigation.footer, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
            heading_level: 3
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start in five minutes: index.md
  - Worked chapters:
      - Linear regression: chapters/linear.md
      - Prediction: chapters/prediction.md
      - Logit and probit: chapters/binary.md
  - Guide:
      - Formulas: formulas.md
      - Files: files.md
      - Fitting, tests and predictions: models.md
      - Effects: effects.md
      - Checks: checks.md
      - Plots: plots.md
      - Selection: selection.md
      - Validation: validation.md
      - Sentences, reports and tables: explaining.md
      - Panels and groups: panels.md
      - Saving a model: saving.md
      - Large data and clusters: scale.md
      - scikit-learn: sklearn.md
      - Command line: command-line.md
  - Reference:
      - Methods and conventions: methods.md
      - Phrase book: phrase-book.md
      - Limits: limits.md
      - Speed: speed.md
      - API: api.md
      - Architecture: architecture.md
