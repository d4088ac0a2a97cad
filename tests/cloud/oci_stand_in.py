"""OCI's compute, sign-in and metadata services on loopback. It checks every signature, and lists two to a page."""

import base64
import datetime
import email.utils
import hashlib
import http.server
import json
import re
import threading
import time
import urllib.parse

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from stand_in import Cloud, Machine, make_key, pem_of

STATES = {"booting": "PROVISIONING", "running": "RUNNING", "ending": "TERMINATING", "gone": "TERMINATED"}
TENANCY, USER, FINGERPRINT = "ocid1.tenancy.oc1..t", "ocid1.user.oc1..u", "aa:bb"


class OciError(Exception):
    pass


def certify(key):
    name = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATIONAL_UNIT_NAME, f"opc-tenant:{TENANCY}")])
    now = datetime.datetime.now()
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
    return builder.sign(key, hashes.SHA256())


class Oci(Cloud):
    def __init__(self):
        super().__init__()
        self.key = make_key()
        self.certificate = certify(self.key)
        self.keys = {f"{TENANCY}/{USER}/{FINGERPRINT}": self.key.public_key()}
        self.others = {"computeClusters": {}, "volumes": {}, "volumeAttachments": {}}
        self.tokens, self.requests, self.refusal, self.hides = {}, [], None, False
        self.throttles = False
        self.fails_after_launch = False  # The next launch succeeds, but answers with an error, and throttling begins.
        self.needs_pod_subnet = False  # As on an OKE cluster with VCN-native pod networking.
        handler = type("Handler", (Handler,), {"cloud": self})
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def secrets(self):
        config = f"[DEFAULT]\r\ntenancy = {TENANCY}\r\nkey_file=~/.oci/key.pem\r\npass_phrase=sesame\r\n"
        config += f"# Ours.\n[BERTH]\nuser={USER}\nfingerprint={FINGERPRINT}\n"
        cloud_init = "#cloud-config\n# join-token-0123456789\nruncmd: [kubelet --node-labels=@NODE_LABELS@]\n"
        return {"cloud": {"config": config, "key.pem": pem_of(self.key, b"sesame")}, "join": {"user-data": cloud_init}}

    def provider(self, **settings):
        usual = {
            "compartmentId": "c",
            "availabilityDomains": ["X:AD-1"],
            "shape": "VM.GPU3.1",
            "imageId": "i",
            "subnetId": "s",
        }
        usual |= {"secret": "cloud", "profile": "BERTH", "cloudInitSecret": "join"}
        endpoints = {"endpoints": dict.fromkeys(("compute", "auth", "metadata"), self.url)}
        return {"oci": usual | endpoints | settings}

    def verify(self, method, target, headers, body):
        fields = dict(re.findall(r'(\w+)="([^"]*)"', headers.get("Authorization", "")))
        names = fields.get("headers", "").lower().split()
        needed = {"(request-target)", "host", "x-date"}
        needed |= {"content-type", "content-length", "x-content-sha256"} if body else set()
        lines = [f"{name}: {f'{method.lower()} {target}' if name[0] == '(' else headers[name]}" for name in names]
        try:
            assert needed <= set(names) and (fields["version"], fields["algorithm"]) == ("1", "rsa-sha256")
            assert abs(email.utils.parsedate_to_datetime(headers["x-date"]).timestamp() - time.time()) < 300
            assert not body or base64.b64decode(headers["x-content-sha256"]) == hashlib.sha256(body).digest()
            signature = base64.b64decode(fields["signature"])
            self.keys[fields["keyId"]].verify(signature, "\n".join(lines).encode(), padding.PKCS1v15(), hashes.SHA256())
        except (AssertionError, KeyError, InvalidSignature) as error:
            raise OciError(401, "NotAuthenticated", "The required information is wrong") from error

    def metadata(self, path, headers):
        assert headers["Authorization"] == "Bearer Oracle"
        fingerprint = self.certificate.fingerprint(hashes.SHA256()).hex(":")
        self.keys[f"{TENANCY}/fed-x509-sha256/{fingerprint}"] = self.key.public_key()
        certificate = self.certificate.public_bytes(serialization.Encoding.PEM).decode()
        files = {"cert.pem": certificate, "intermediate.pem": certificate, "key.pem": pem_of(self.key)}
        return (files | {"canonicalRegionName": "us-phoenix-1"})[path.rpartition("/")[2]]

    def federate(self, asked):
        assert x509.load_der_x509_certificate(base64.b64decode(asked["certificate"])) == self.certificate
        assert asked["fingerprintAlgorithm"] == "SHA256"
        claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + 3600}).encode()).decode().strip("=")
        token = f"e30.{claims}.{next(self.numbers)}"
        self.keys[f"ST${token}"] = serialization.load_der_public_key(base64.b64decode(asked["publicKey"]))
        return {"token": token}

    def resources(self, kind):
        if kind != "instances":
            return self.others[kind]
        return {
            each.id: each.order | {"id": each.id, "lifecycleState": STATES[each.state]}
            for each in self.machines.values()
        }

    def create(self, kind, order):
        identity = f"ocid1.{kind}.oc1..{next(self.numbers)}"
        if kind != "instances":
            state = {"volumes": "AVAILABLE", "volumeAttachments": "ATTACHED"}.get(kind, "ACTIVE")
            self.others[kind][identity] = {"compartmentId": "c", **order, "id": identity, "lifecycleState": state}
            return identity
        if not all(isinstance(value, str) for value in order.get("metadata", {}).values()):
            raise OciError(400, "InvalidParameter", "A value of metadata is no string")
        if self.refusal:
            raise OciError(*self.refusal)
        if self.is_sold_out(order["availabilityDomain"]):
            raise OciError(500, "InternalError", "Out of host capacity.")
        labels = re.findall(
            r"--node-labels=([^\]]*)", base64.b64decode(order.get("metadata", {}).get("user_data", "")).decode()
        )
        machine = Machine(identity, order["displayName"], order, order["availabilityDomain"], "".join(labels))
        machine.joins = not self.needs_pod_subnet or "pod-subnets" in order.get("metadata", {})
        self.add(machine)
        if self.fails_after_launch:
            self.fails_after_launch, self.throttles = False, True
            raise OciError(500, "InternalError", "Later")
        return machine.id

    def list(self, kind, query):
        page = int(query.pop("page", "at 0").removeprefix("at "))
        found = [each for each in self.resources(kind).values() if query.items() <= each.items() and not self.hides]
        following = {"opc-next-page": f"at {page + 2}"} if len(found) > page + 2 else {}
        items = found[page : page + 2]
        return {"items": items} if kind == "computeClusters" else items, following

    def answer(self, method, target, headers, body):
        path, _, query = target.partition("?")
        if path.startswith("/opc/v2/"):
            return self.metadata(path, headers), {}
        self.verify(method, target, headers, body)
        if path == "/v1/x509":
            return self.federate(json.loads(body)), {}
        if self.throttles:
            raise OciError(429, "TooManyRequests", "Slow down")
        self.requests.append(
            {"method": method, "uri": self.url + target, "headers": dict(headers), "body": body.decode()}
        )
        return self.serve(method, path.removeprefix("/20160918/"), query, headers, body)

    def serve(self, method, path, query, headers, body):
        kind, _, identity = path.partition("/")
        if method == "POST":
            token = headers["opc-retry-token"]
            self.tokens[token] = identity = self.tokens.get(token) or self.create(kind, json.loads(body))
        if not identity:
            return self.list(kind, dict(urllib.parse.parse_qsl(query)))
        if identity not in self.resources(kind) or (self.hides and method == "GET"):
            raise OciError(404, "NotAuthorizedOrNotFound", "Not found")
        if method == "DELETE" and kind == "instances":
            self.machines[identity].state = "ending"
        elif method == "DELETE":
            if any(each.order.get("computeClusterId") == identity for each in self.alive()):
                raise OciError(409, "Conflict", "The compute cluster has instances")
            self.others[kind][identity]["lifecycleState"] = "DELETED" if kind == "computeClusters" else "TERMINATED"
        return self.resources(kind)[identity], {}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.cloud.lock:
            fault = self.cloud.draw_fault()
            try:
                if fault in ("busy", "error"):
                    raise OciError(*((429, "TooManyRequests") if fault == "busy" else (500, "InternalError")), "Later")
                status, (reply, headers) = 200, self.cloud.answer(self.command, self.path, self.headers, body)
            except OciError as error:
                status, reply, headers = error.args[0], {"code": error.args[1], "message": error.args[2]}, {}
        if self.command != "GET":
            self.cloud.after_change()
        if fault == "lost":
            return
        data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = serve
