version: "2"
linters:
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, revive, rowserrcheck, unconvert, unparam]
  settings:
    lll: {line-length: 120, tab-width: 4} # .ci/run turns it on for new and changed lines
    errcheck:
      # Closing what was only read, and printing to a terminal, have no failure to act on.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*(Close|Remove)\('
formatters:
  enable: [gofmt]
