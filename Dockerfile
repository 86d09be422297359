FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Naming the target keeps the flag from the build scripts and macros, which cannot be static.
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --target "$target" \
 && cp "target/$target/release/podfit" /podfit

FROM scratch
LABEL org.opencontainers.image.title="podfit" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /podfit /podfit
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/podfit"]
