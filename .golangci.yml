version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
    depguard:
      rules:
        hal:
          files: ["${base-path}/hal/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/gohal/gohal/hal, github.com/x448/float16]
        tensor:
          files: ["${base-path}/hal/tensor/**", "!$test"]
          deny:
            - {pkg: github.com/gohal/gohal, desc: tensor is the bottom layer}
        op:
          files: ["${base-path}/hal/op/**", "!$test"]
          list-mode: lax
          allow: [github.com/gohal/gohal/hal/tensor]
          deny:
            - {pkg: github.com/gohal/gohal, desc: op builds on tensor alone}
        reference:
          files: ["${base-path}/hal/reference/**", "!$test"]
          list-mode: lax
          allow: [github.com/gohal/gohal/hal/tensor, github.com/gohal/gohal/hal/op]
          deny:
            - {pkg: github.com/gohal/gohal, desc: reference builds on tensor and op alone}
        host:
          files: ["${base-path}/host/**", "!$test"]
          deny:
            - {pkg: github.com/gohal/gohal/sdk, desc: the host knows backends through hal alone}
            - {pkg: github.com/gohal/gohal/plugins, desc: the host knows backends through hal alone}
        plugins:
          files: ["${base-path}/plugins/**", "!$test"]
          deny:
            - {pkg: github.com/gohal/gohal/internal, desc: a plugin uses what an outside vendor can}
            - {pkg: github.com/gohal/gohal/host, desc: a plugin uses what an outside vendor can}

formatters:
  enable: [gofmt]
