FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# The flag is for the last link alone: build scripts and macros cannot be static.
RUN cargo rustc --release --locked --bin podfit -- -C target-feature=+crt-static

FROM scratch
LABEL org.opencontainers.image.title="podfit" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /src/target/release/podfit /podfit
COPY LICENSE /LICENSE
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/podfit"]
