# Runs the tools of the active environment, as CI does: pip install -e ".[lint,cluster]" && pre-commit install
minimum_pre_commit_version: 4.7.0
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --force-exclude
        language: unsupported
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: unsupported
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy -p sim
        language: unsupported
        types: [python]
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: lint-imports
        language: unsupported
        types: [python]
        pass_filenames: false
