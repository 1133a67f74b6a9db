version: "2"

linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
  exclusions:
    rules:
      # A deferred Close or Rollback has nobody to report to.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Rollback)\('
      # Nor has a failed write to the terminal or to a client that left.
      - linters: [errcheck]
        text: '`fmt\.Fprint(f|ln)?` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
