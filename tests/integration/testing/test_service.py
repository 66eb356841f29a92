"""A small FastAPI and aiokafka service, tested as its author would."""

import asyncio
import contextlib

import httpx
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaError
from fastapi import FastAPI, HTTPException


@contextlib.asynccontextmanager
async def order_service(bootstrap):
    app, shipped = FastAPI(), []
    producer = AIOKafkaProducer(bootstrap_servers=bootstrap, enable_idempotence=True)
    consumer = AIOKafkaConsumer(
        "orders",
        bootstrap_servers=bootstrap,
        group_id="shipping",
        auto_offset_reset="earliest",
        auto_commit_interval_ms=50,
    )

    @app.post("/orders/{item}", status_code=202)
    async def order(item: str):
        try:
            await producer.send_and_wait("orders", item.encode())
        except KafkaError:
            raise HTTPException(503) from None

    @app.get("/shipped")
    async def list_shipped():
        return shipped

    async def ship():
        async for record in consumer:
            shipped.append(record.value.decode())

    async with producer, consumer, asyncio.TaskGroup() as tasks:
        shipping = tasks.create_task(ship())
        yield app
        shipping.cancel()


def test_orders_are_shipped_through_a_failover(kafka_cluster):
    kafka_cluster.create_topic("orders")

    async def scenario():
        async with (
            order_service(kafka_cluster.bootstrap_servers) as app,
            httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as http,
        ):
            assert (await http.post("/orders/tea")).status_code == 202
            kafka_cluster.kill(kafka_cluster.leader("orders"), detect_after=0.3)
            assert (await http.post("/orders/jam")).status_code == 202
            kafka_cluster.fail_requests("Produce", "MESSAGE_TOO_LARGE")
            assert (await http.post("/orders/piano")).status_code == 503
            await asyncio.to_thread(kafka_cluster.wait_until_caught_up, "shipping", "orders")
            assert (await http.get("/shipped")).json() == ["tea", "jam"]

    asyncio.run(scenario())
