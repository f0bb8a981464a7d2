#!/bin/sh
# The InfluxDB image runs this once, after it has made the bucket.
set -eu
bucket=$DOCKER_INFLUXDB_INIT_BUCKET_ID

# InfluxQL and /write name a database, which 2.x has to map to a bucket.
influx v1 dbrp create --bucket-id "$bucket" --db delaycast --rp raw --default

# Unlike a token's, these passwords can be chosen before the server exists.
influx v1 auth create --username delaycast --password "$(cat /run/secrets/influxdb_writer)" --write-bucket "$bucket"
influx v1 auth create --username grafana --password "$(cat /run/secrets/influxdb_reader)" --read-bucket "$bucket"
