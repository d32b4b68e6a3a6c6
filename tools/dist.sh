#!/bin/sh
# Writes dist/NAME_VERSION_OS_ARCH.tar.gz for the command and for each named plugin, and their
# checksums. The CUDA plugin, which needs cgo, is packed too if `make cuda` has built it.
set -eu
GO=${GO:-go}
platform=$($GO env GOOS)_$($GO env GOARCH)
stage=build/dist
mkdir -p dist

# fresh NAME FOLDER: starts an archive. Its changelog bears its name, so that archives can share a folder.
fresh() { rm -rf $stage && mkdir -p $stage && cp LICENSE $stage && cp "$2/CHANGELOG.md" "$stage/CHANGELOG-$1.md"; }

compile() { CGO_ENABLED=0 $GO build -trimpath -ldflags=-s -o $stage/ "$1"; }

# pack NAME SOURCE_FOLDER: the folder declares the version.
pack() {
	version=$(sed -n 's/^const [vV]ersion = "\(.*\)"$/\1/p' "$2"/*.go)
	(cd $stage && tar -czf "../../dist/$1_${version:?}_$platform.tar.gz" --owner=0 --group=0 -- *)
}

fresh gohal .
compile ./cmd/gohal
pack gohal cmd/gohal
for plugin in "$@"; do
	fresh "$plugin" "plugins/$plugin"
	compile "./plugins/$plugin/cmd/gohal-plugin-$plugin"
	pack "gohal-plugin-$plugin" "plugins/$plugin"
done
if [ -x bin/gohal-plugin-cuda ] && [ "$platform" = linux_amd64 ]; then
	fresh cuda plugins/cuda
	cp bin/gohal-plugin-cuda $stage
	pack gohal-plugin-cuda plugins/cuda
fi
cd dist && sha256sum -- *.tar.gz >SHA256SUMS && cat SHA256SUMS
