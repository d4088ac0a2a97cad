"""One server on the stand-in driver."""

from driver import H100, Driver, write_values

PRINTS = "echo $BERTH_GPU_UUIDS $$; exec sleep 1000"


class Box:
    def __init__(self, berth, start_server, values=None, cards=1, options=(), wrapper=(), **facts):
        self.berth, self.values = berth, write_values(berth.folder / "values.yaml", values or {})
        self.driver = Driver(berth.folder, cards, **H100 | facts)
        berth.env["PATH"] = self.driver.env["PATH"]
        self.server = start_server(
            "--values",
            self.values,
            "--overuse-grace=2s",
            *options,
            env=self.driver.env,
            wrapper=wrapper and wrapper(self.driver),
        )

    @property
    def node(self):
        return self.berth.json("get", "nodes")["items"][0]

    def cards(self):
        return self.berth.json("top")["nodes"][0]["gpus"]

    def out_of_service(self):
        return [card["index"] for card in self.cards() if card["fault"] or card["withheld"]]

    def labels(self):
        return {key.removeprefix("nvidia.com/"): value for key, value in self.node["metadata"]["labels"].items()}

    def label(self, *labels):
        self.berth("label", "node", self.node["metadata"]["name"], *labels, "--overwrite")

    def start(self, name, *options):
        """The devices and the pid of a job that stays."""
        self.berth.detach(name, PRINTS, *options)
        return self.berth.first_line(name).split()

    def daemon(self, card=0):
        path = self.berth.state / f"mps/GPU-{card}{card}{card}/pipe/nvidia-cuda-mps-control.pid"
        return path.exists() and int(path.read_text() or 0)
