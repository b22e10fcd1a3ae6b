# The context is dist/image, which packaging/build fills with static programs.
FROM scratch
COPY . /
LABEL org.opencontainers.image.title="mco-rs" org.opencontainers.image.licenses="Apache-2.0"
ENV PATH=/usr/bin
USER 65532:65532
CMD ["machine-config-operator", "--help"]
