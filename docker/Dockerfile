# From the repository's root:
#     docker build --file docker/Dockerfile --tag kafkalite .

# This image has a C compiler, for the few modules that are compiled.
FROM python:3.11-bookworm AS build
COPY README.md constraints.txt hatch_build.py pyproject.toml /src/
COPY cli /src/cli
COPY kafkalite /src/kafkalite
COPY zk /src/zk
# Such as connect or all, for the servers other than the broker.
ARG EXTRAS=
RUN python -m venv --without-pip /opt/kafkalite \
    && KL_COMPILE=1 python -m pip --python /opt/kafkalite/bin/python install \
        --no-cache-dir --constraint /src/constraints.txt /src"${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/kafkalite /opt/kafkalite
COPY docker/entrypoint.py docker/healthcheck.py /opt/kafkalite/docker/
ENV KAFKA_HOME=/opt/bitnami/kafka \
    KL_STATE_DIR=/tmp/kafkalite \
    PATH=/opt/bitnami/kafka/bin:/opt/kafkalite/bin:$PATH
# Tutorials look for Kafka's scripts under Bitnami's path or Apache's, and Confluent's have no .sh.
# COPY keeps the checkout's modes, which may shut other users out.
RUN chmod -R a+rX /opt/kafkalite/docker \
    && kl-init /opt/bitnami/kafka \
    && ln -s bitnami/kafka /opt/kafka \
    && cd /opt/bitnami/kafka/bin \
    && for script in kafka-*.sh zookeeper-*.sh; do ln -s "$script" "${script%.sh}"; done \
    && install -d -m 0770 /bitnami/kafka /bitnami/kafka/data /var/lib/kafka/data
# With no volume of the user's, records would go when the container is replaced. One declared deeper
# would hide a volume that is mounted here, as some tutorials do.
VOLUME /bitnami

# Those directories belong to group 0, so any other user id works as well.
USER 1001:0
EXPOSE 9092
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s \
    CMD ["python", "-P", "/opt/kafkalite/docker/healthcheck.py"]
ENTRYPOINT ["python", "-P", "/opt/kafkalite/docker/entrypoint.py"]
