# From the top of the repository: docker build -f deploy/Dockerfile -t sluice .
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.releaseVersion=$VERSION" -o /out/sluice ./cmd/sluice \
    && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/sluice /usr/local/bin/sluice
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# A durable node keeps its state in ./sluice-data.
WORKDIR /data
VOLUME /data
ENV SLUICE_LISTEN=0.0.0.0:7379 SLUICE_HTTP=0.0.0.0:8379
EXPOSE 7379 8379
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m CMD ["/usr/local/bin/sluice", "status", "--ready"]
ENTRYPOINT ["/usr/local/bin/sluice"]
CMD ["serve"]
