# Three nodes in KRaft mode, each a broker and a voter:
#     docker compose --file docker/compose-kraft.yaml up --wait
# They are localhost:9092, 9093 and 9094 from this machine, and kafka-N:29092 from other containers.
name: kafkalite-kraft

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

x-settings: &settings
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka-1:29093,2@kafka-2:29093,3@kafka-3:29093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
  KAFKA_DEFAULT_REPLICATION_FACTOR: "3"
  KAFKA_MIN_INSYNC_REPLICAS: "2"
  ALLOW_PLAINTEXT_LISTENER: "yes"
  # For commands run in a broker's container, where the other brokers are not on localhost.
  KL_BOOTSTRAP_SERVER: kafka-1:29092,kafka-2:29092,kafka-3:29092

services:
  kafka-1:
    <<: *broker
    ports:
      - 127.0.0.1:9092:9092
    environment:
      <<: *settings
      KAFKA_NODE_ID: "1"
      KAFKA_LISTENERS: INTERNAL://:29092,HOST://:9092,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka-1:29092,HOST://127.0.0.1:9092
    volumes:
      - kafka-1-data:/bitnami/kafka

  kafka-2:
    <<: *broker
    ports:
      - 127.0.0.1:9093:9093
    environment:
      <<: *settings
      KAFKA_NODE_ID: "2"
      KAFKA_LISTENERS: INTERNAL://:29092,HOST://:9093,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka-2:29092,HOST://127.0.0.1:9093
    volumes:
      - kafka-2-data:/bitnami/kafka

  kafka-3:
    <<: *broker
    ports:
      - 127.0.0.1:9094:9094
    environment:
      <<: *settings
      KAFKA_NODE_ID: "3"
      KAFKA_LISTENERS: INTERNAL://:29092,HOST://:9094,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka-3:29092,HOST://127.0.0.1:9094
    volumes:
      - kafka-3-data:/bitnami/kafka

volumes:
  kafka-1-data:
  kafka-2-data:
  kafka-3-data:
