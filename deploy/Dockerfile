# From the top of the checkout:
#   docker build -f deploy/Dockerfile --build-arg VERSION="$(scripts/version)" -t tidegate .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION=devel
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make -f deploy/dist.mk dist-binaries TARGETS=linux/$TARGETARCH VERSION=$VERSION && mkdir dist/data

# The binary is static and has its own time zones, so it needs only the authorities' certificates.
FROM scratch
ARG TARGETARCH
ARG VERSION=devel
LABEL org.opencontainers.image.title=tidegate \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.source=https://github.com/tidegate/tidegate
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/dist/linux_$TARGETARCH/tidegate /usr/bin/tidegate
COPY --from=build /src/dist/THIRD-PARTY-NOTICES.txt /src/dist/sbom.cdx.json /usr/share/doc/tidegate/
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /src/dist/data /var/lib/tidegate
# `tidegate demo` keeps its files here.
COPY --from=build --chown=65532:65532 /src/dist/data /tmp
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV PATH=/usr/bin TIDEGATE_CONFIG=/etc/tidegate/tidegate.yaml
EXPOSE 8080
ENTRYPOINT ["/usr/bin/tidegate"]
CMD ["run"]
