# From the repository's root: docker build -f deploy/Dockerfile -t souk .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make install VERSION="$VERSION" && mkdir /data

FROM gcr.io/distroless/base-debian12:nonroot
COPY --from=build /usr/local/bin/souk /usr/local/bin/souk-pod /usr/local/bin/
COPY --from=build --chown=nonroot:nonroot --chmod=700 /data /data
ENV SOUK_DATA=/data SOUK_LISTEN=0.0.0.0:7447 SOUK_POD_DIR=/data
VOLUME /data
EXPOSE 7447
CMD ["souk", "serve"]
