"""The page's own requests, sent with no browser, for many visitors at once."""

import json
import secrets
import time


class PageSession:
    """One tab. A notice on its screen, or a refused request, raises."""

    def __init__(self, web):
        self._web, self._key = web, secrets.token_hex(16)

    def load(self):
        """Opens the page, or reloads it, and returns all that its viewer is sent."""
        self._web.get("/").raise_for_status()
        self._config, self._session = self._web.get("/config").json(), secrets.token_hex(6)
        self._fields = {each["id"]: each["props"] for each in self._config["components"]}
        return self.ask("catch_up")

    def ask(self, action, **details):
        """One of the viewer's actions. The reply holds its result, and the whole screen."""
        [viewer] = [number for number, props in self._fields.items() if props.get("server_fns")]
        data = {"visitor": self._key, "action": action, "details": details, "id": None, "revision": 0}
        reply = json.loads(self._post("component_server/", data=data, component_id=viewer, fn_name="call"))
        if notice := reply["update"]["patches"][0]["values"].get("notice"):
            raise ValueError(notice)
        return reply

    def upload(self, name, text):
        [path] = self._web.post("/gradio_api/upload", files={"files": (name, text)}).raise_for_status().json()
        return {"path": path, "meta": {"_type": "gradio.FileData"}}

    def send(self, button, values):
        """Presses a button with the fields so filled, by their labels. Returns its stream, and then the screen."""
        [pressed] = [key for key, props in self._fields.items() if button in (props.get("value"), props.get("label"))]
        [event] = [each for each in self._config["dependencies"] if pressed in dict(each["targets"])]
        fields = [self._fields[number] for number in event["inputs"][3:]]
        assert values.keys() <= {field.get("label") for field in fields}
        filled = [values.get(field.get("label"), field.get("value")) for field in fields]
        self._post("queue/join", data=[self._key, "", time.time() * 1000, *filled], fn_index=event["id"])
        stream = self._web.get("/gradio_api/queue/data", params={"session_hash": self._session}).text
        if '"success":false' in stream:
            raise ValueError(stream[-300:])
        return stream, self.ask("catch_up")

    def _post(self, route, **body):
        reply = self._web.post(f"/gradio_api/{route}", json=body | {"session_hash": self._session})
        if not reply.is_success:
            raise ValueError(f"{reply.status_code}: {reply.text}")
        return reply.json()
