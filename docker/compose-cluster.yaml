# Three brokers:
#     docker compose --file docker/compose-cluster.yaml up --wait
# They are localhost:9092, 9093 and 9094 from this machine, and kafka-N:29092 from other containers.
name: kafkalite-cluster

# Docker would otherwise keep all of a container's log, until the disk is full.
x-logging: &logging
  driver: json-file
  options:
    max-size: 16m
    max-file: "5"

x-broker: &broker
  build:
    context: ..
    dockerfile: docker/Dockerfile
  restart: unless-stopped
  logging: *logging
  stop_grace_period: 1m
  depends_on:
    zookeeper:
      condition: service_healthy

x-settings: &settings
  KAFKA_CFG_ZOOKEEPER_CONNECT: zookeeper:2181
  KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT
  KAFKA_CFG_INTER_BROKER_LISTENER_NAME: INTERNAL
  KAFKA_CFG_DEFAULT_REPLICATION_FACTOR: "3"
  KAFKA_CFG_MIN_INSYNC_REPLICAS: "2"
  ALLOW_PLAINTEXT_LISTENER: "yes"
  # For commands run in a broker's container, where the other brokers are not on localhost.
  KL_BOOTSTRAP_SERVER: kafka-1:29092,kafka-2:29092,kafka-3:29092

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

  kafka-1:
    <<: *broker
    ports:
      - 127.0.0.1:9092:9092
    environment:
      <<: *settings
      KAFKA_BROKER_ID: "1"
      KAFKA_CFG_LISTENERS: INTERNAL://:29092,HOST://:9092
      KAFKA_CFG_ADVERTISED_LISTENERS: INTERNAL://kafka-1:29092,HOST://127.0.0.1:9092
    volumes:
      - kafka-1-data:/bitnami/kafka

  kafka-2:
    <<: *broker
    ports:
      - 127.0.0.1:9093:9093
    environment:
      <<: *settings
      KAFKA_BROKER_ID: "2"
      KAFKA_CFG_LISTENERS: INTERNAL://:29092,HOST://:9093
      KAFKA_CFG_ADVERTISED_LISTENERS: INTERNAL://kafka-2:29092,HOST://127.0.0.1:9093
    volumes:
      - kafka-2-data:/bitnami/kafka

  kafka-3:
    <<: *broker
    ports:
      - 127.0.0.1:9094:9094
    environment:
      <<: *settings
      KAFKA_BROKER_ID: "3"
      KAFKA_CFG_LISTENERS: INTERNAL://:29092,HOST://:9094
      KAFKA_CFG_ADVERTISED_LISTENERS: INTERNAL://kafka-3:29092,HOST://127.0.0.1:9094
    volumes:
      - kafka-3-data:/bitnami/kafka

volumes:
  zookeeper-data:
  zookeeper-log:
  kafka-1-data:
  kafka-2-data:
  kafka-3-data:
