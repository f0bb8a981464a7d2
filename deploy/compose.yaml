# Start it with deploy/up.sh, which makes the passwords and the config under local/. See docs/grafana.md.

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotated, unlike the default

services:
  delaycast:
    <<: *service
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # The machine's own interfaces, routes and IPv6, with no NAT inside the round trip.
    network_mode: host
    # no-new-privileges would void the file capability that ICMP depends on.
    cap_drop: [ALL]
    cap_add: [NET_RAW]
    read_only: true
    tmpfs: [/tmp]
    volumes:
      # The folder and not the file: an editor that saves by renaming would leave the old file mounted.
      - ./local/config:/etc/delaycast:ro
      - state:/var/lib/delaycast
    secrets: [influxdb_writer]
    environment:
      CREDENTIALS_DIRECTORY: /run/secrets
    depends_on:
      influxdb:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9437/healthz')"]
      interval: 30s
      timeout: 10s

  influxdb:
    <<: *service
    image: influxdb:2.7
    ports: ["127.0.0.1:${INFLUXDB_PORT:-8086}:8086"]
    volumes:
      - ./influxdb:/docker-entrypoint-initdb.d:ro
      - influxdb:/var/lib/influxdb2
      - influxdb-config:/etc/influxdb2
    secrets: [influxdb_admin, influxdb_writer, influxdb_reader]
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD_FILE: /run/secrets/influxdb_admin
      DOCKER_INFLUXDB_INIT_ORG: delaycast
      DOCKER_INFLUXDB_INIT_BUCKET: delaycast
      DOCKER_INFLUXDB_INIT_RETENTION: ${INFLUXDB_RETENTION:-30d}
      INFLUXD_REPORTING_DISABLED: "true"
    healthcheck:
      # Set-up runs on another port, so this passes only once the logins exist.
      test: [CMD, influx, ping, --host, "http://127.0.0.1:8086"]
      interval: 5s
      timeout: 5s
      retries: 60

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    cap_drop: [ALL]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    secrets: [grafana_admin, grafana_key, influxdb_reader]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_admin
      GF_SECURITY_SECRET_KEY__FILE: /run/secrets/grafana_key
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_SERVER_ROOT_URL: http://127.0.0.1:${GRAFANA_PORT:-3000}/
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    depends_on:
      influxdb:
        condition: service_healthy

volumes:
  state:
  influxdb:
  influxdb-config:
  grafana:

secrets:
  grafana_admin:
    file: ./local/secrets/grafana_admin
  grafana_key:
    file: ./local/secrets/grafana_key
  influxdb_admin:
    file: ./local/secrets/influxdb_admin
  influxdb_reader:
    file: ./local/secrets/influxdb_reader
  influxdb_writer:
    file: ./local/secrets/influxdb_writer
