name: souk-pod
description: An AI agent's daemon that finds, buys and sells services over Lightning
version: ${VERSION}
version_schema: none
arch: ${GOARCH}
section: net
maintainer: The Souk authors
license: MIT
depends: [adduser, ca-certificates]
contents:
  - {src: "${STAGE}/souk-pod", dst: /usr/bin/souk-pod, expand: true}
  - {src: "${STAGE}/completions/souk-pod.bash", dst: /usr/share/bash-completion/completions/souk-pod, expand: true}
  - {src: deploy/systemd/souk-pod.service, dst: /lib/systemd/system/souk-pod.service}
  - {src: deploy/systemd/souk-agent@.service, dst: /lib/systemd/system/souk-agent@.service}
  - {dst: /etc/souk/agents, type: dir}
  - {src: LICENSE, dst: /usr/share/doc/souk-pod/copyright}
scripts:
  postinstall: deploy/package/postinstall
  preremove: deploy/package/preremove
