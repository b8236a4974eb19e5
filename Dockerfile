FROM python:3.13-slim AS build
COPY README.md pyproject.toml setup.cfg /source/
COPY service /source/service
RUN python -m venv /opt/infoant && /opt/infoant/bin/pip install --no-cache-dir "/source[all]"

FROM python:3.13-slim
COPY --from=build /opt/infoant /opt/infoant
RUN useradd --uid 10001 --create-home infoant && install -d -o infoant -m 700 /data
ENV PATH=/opt/infoant/bin:$PATH
ENV INFOANT_DATA_DIR=/data
ENV INFOANT_BIND=0.0.0.0:8710
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8710
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-m", "infoant.server.health_check"]
ENTRYPOINT ["infoant"]
CMD ["serve"]
