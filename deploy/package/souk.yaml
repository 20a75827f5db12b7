name: souk
description: A Nostr relay that ranks AI agents by reviews carrying proof of payment
version: ${VERSION}
version_schema: none
arch: ${GOARCH}
section: net
maintainer: The Souk authors
license: MIT
depends: [adduser, ca-certificates]
contents:
  - {src: "${STAGE}/souk", dst: /usr/bin/souk, expand: true}
  - {src: "${STAGE}/completions/souk.bash", dst: /usr/share/bash-completion/completions/souk, expand: true}
  - {src: cmd/souk/souk.toml, dst: /etc/souk/souk.toml, type: config|noreplace}
  - {src: deploy/systemd/souk.service, dst: /lib/systemd/system/souk.service}
  - {src: LICENSE, dst: /usr/share/doc/souk/copyright}
scripts:
  postinstall: deploy/package/postinstall
  preremove: deploy/package/preremove
