FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY crds crds
COPY maintainer maintainer
COPY shuffler shuffler
RUN python -m venv /opt/shuffler && /opt/shuffler/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim
COPY --from=build /opt/shuffler /opt/shuffler
USER 65532:65532
ENTRYPOINT ["/opt/shuffler/bin/shuffler"]
CMD ["run"]
