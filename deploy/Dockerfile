# Build from the top of the repository: docker build -f deploy/Dockerfile .
FROM python:3.11.13-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/tbm-monitor \
    && /opt/tbm-monitor/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11.13-slim-bookworm
# LightGBM's wheel needs the system's OpenMP. A new volume takes its owner from the state folder.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 tbm-monitor \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /tmp tbm-monitor \
    && install --directory --owner 10001 --group 10001 --mode 750 /var/lib/tbm-monitor
COPY --from=build /opt/tbm-monitor /opt/tbm-monitor

ENV PATH=/opt/tbm-monitor/bin:$PATH PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
WORKDIR /var/lib/tbm-monitor
VOLUME /var/lib/tbm-monitor
EXPOSE 8080
ENTRYPOINT ["tbm-monitor"]
CMD ["run", "--config", "/etc/tbm-monitor/tbm-monitor.toml"]
