# One broker:
#     docker compose --file docker/compose.yaml up --wait
# It is localhost:9092 from this machine, and kafka:29092 from other containers.
name: kafkalite

# Docker would otherwise keep all of a container's log, until the disk is full.
x-logging: &logging
  driver: json-file
  options:
    max-size: 16m
    max-file: "5"

services:
  zookeeper:
    image: zookeeper:3.9.4
    restart: unless-stopped
    logging: *logging
    environment:
      ZOO_TICK_TIME: "500"
      ZOO_CFG_EXTRA: maxSessionTimeout=60000
      ZOO_AUTOPURGE_PURGEINTERVAL: "1"
      ZOO_ADMINSERVER_ENABLED: "false"
    volumes:
      - zookeeper-data:/data
      - zookeeper-log:/datalog
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/2181 && printf srvr >&3 && grep -q Mode <&3"]
      interval: 2s
      start_period: 60s

  kafka:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    restart: unless-stopped
    logging: *logging
    stop_grace_period: 1m
    depends_on:
      zookeeper:
        condition: service_healthy
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_BROKER_ID: "1"
      KAFKA_CFG_ZOOKEEPER_CONNECT: zookeeper:2181
      # A client is sent on to the advertised address of the listener that it came in by.
      KAFKA_CFG_LISTENERS: INTERNAL://:29092,HOST://:9092
      KAFKA_CFG_ADVERTISED_LISTENERS: INTERNAL://kafka:29092,HOST://127.0.0.1:9092
      KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_CFG_INTER_BROKER_LISTENER_NAME: INTERNAL
      ALLOW_PLAINTEXT_LISTENER: "yes"
    volumes:
      - kafka-data:/bitnami/kafka

volumes:
  zookeeper-data:
  zookeeper-log:
  kafka-data:
