"""MQTT: events, each camera's state and counts, availability by last will, and Home Assistant's discovery."""

import hashlib
import re
import threading
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from ..errors import InputError
from ..privacy import shown, with_credentials
from ..records import Record
from ..status import Status
from .base import Sink

_QUEUED_EVENTS = 1000  # kept for a broker that is away
_HOME_ASSISTANT = "homeassistant"


def level(name: str) -> str:
    """A name as one level of a topic, and as an identifier for Home Assistant. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return plain if plain == name else f"{plain[:60]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


class Mqtt(Sink):
    keeps_data = False

    def __init__(self, address: str, source_names: Sequence[str]) -> None:
        self.name = shown(address)
        try:
            parts = urlsplit(with_credentials(address))
            port = parts.port or (8883 if parts.scheme == "mqtts" else 1883)
        except ValueError:
            parts = port = None
        if not parts or not port or not parts.hostname or re.search("[#+]", address.rpartition("@")[2]):
            raise InputError(f"{self.name}: needs the form mqtt://HOST:PORT/TOPIC, with no + or # in the topic")
        self._root = parts.path.strip("/") or "pedsight"
        self._retained = {f"{self._root}/status": b"online"}  # said again after each connection
        self._changing = threading.Lock()
        self._trouble: str | None = None
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if parts.scheme == "mqtts":
            client.tls_set()
        client.will_set(f"{self._root}/status", b"offline", qos=1, retain=True)
        client.max_queued_messages_set(_QUEUED_EVENTS)
        client.reconnect_delay_set(1, 5)
        client.on_connect = self._on_connect
        client.on_connect_fail = client.on_disconnect = self._on_failure
        for name in source_names:
            self._keep(f"{self._root}/{level(name)}/state", b"stale")  # or an earlier run's "live" would stand
            self._announce(name, "state", "Camera state")
        client.connect_async(parts.hostname, port, keepalive=10)
        client.loop_start()

    def _on_connect(self, client: Client, _data: object, _flags: object, reason: Any, _properties: object) -> None:
        self._trouble = f"the broker refused us: {reason}" if reason.is_failure else None
        if not reason.is_failure:
            with self._changing:
                for topic, payload in reversed(self._retained.items()):  # "online" last, when the rest is true
                    client.publish(topic, payload, retain=True)

    def _on_failure(self, *_: object) -> None:
        self._trouble = self._trouble or "no connection to the broker"

    def _keep(self, topic: str, payload: bytes) -> None:
        with self._changing:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self._client.publish(topic, payload, retain=True)

    def _announce(self, source: str, subject: str, title: str) -> None:
        node, base = level(f"{self._root}_{source}"), f"{self._root}/{level(source)}"
        config: dict[str, Any] = {
            "name": title,
            "unique_id": f"{node}_{level(subject)}",
            "state_topic": f"{base}/{subject}",
            "device": {"identifiers": [node], "name": source, "manufacturer": "pedsight"},
            "availability": [{"topic": f"{self._root}/status"}],
            "availability_mode": "all",
        }
        if subject != "state":  # a count from a camera that is down is unknown, not zero
            template = "{{ 'online' if value == 'live' else 'offline' }}"
            config["availability"].append({"topic": f"{base}/state", "value_template": template})
            config["state_class"] = "total_increasing" if subject.startswith("lines/") else "measurement"
        self._keep(f"{_HOME_ASSISTANT}/sensor/{node}/{level(subject)}/config", msgspec.json.encode(config))

    def write(self, record: Record) -> None:
        source, base = record["source"], f"{self._root}/{level(record['source'])}"
        if record["type"] == "event":
            self._client.publish(f"{base}/events", msgspec.json.encode(record), qos=1)
        elif record["type"] == "state":
            self._keep(f"{base}/state", record["state"].encode())
        elif record["status"] == "ok":
            counts = [("people", "People", len(record.get("tracks", record["detections"])))]
            counts += [(f"zones/{level(name)}", name, count) for name, count in record.get("zones", {}).items()]
            for name, crossings in record.get("lines", {}).items():
                counts += [(f"lines/{level(name)}/{way}", f"{name} {way}", count) for way, count in crossings.items()]
            for subject, title, count in counts:
                if f"{base}/{subject}" not in self._retained:
                    self._announce(source, subject, title)
                self._keep(f"{base}/{subject}", b"%d" % count)
            self._keep(f"{base}/state", b"live")

    def update(self, status: Status) -> None:
        if self._trouble:
            raise ConnectionError(self._trouble)

    def close(self) -> None:
        if self._client.is_connected():  # a clean goodbye does not send the will
            self._client.publish(f"{self._root}/status", b"offline", qos=1, retain=True).wait_for_publish(2)
        self._client.disconnect()
        self._client.loop_stop()
