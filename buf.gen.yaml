# Run from the repository's root; tools/proto/buf does.
version: v2
plugins:
  - local: [go, tool, -modfile=tools/proto/go.mod, protoc-gen-go]
    out: .
    opt: module=github.com/gohal/gohal
  - local: [go, tool, -modfile=tools/proto/go.mod, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/gohal/gohal
