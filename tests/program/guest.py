"""A virtual machine with a bare copy of this Debian release, under systemd. QEMU emulates it, and it has no network."""

import platform
import shlex
import shutil
import subprocess

from control_plane import free_port
from harness import PATIENCE, eventually, output_of

SYSTEM = ["linux-image-cloud-amd64", "systemd-sysv", "udev", "dbus", "libpam-systemd", "openssh-server", "procps"]
NETWORK = "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n"
# Each user's key is root's.
SSHD = "AuthorizedKeysFile /etc/ssh/visitor.pub\n"


def can_be_made():
    is_debian = platform.freedesktop_os_release()["ID"] == "debian" and platform.machine() == "x86_64"
    return is_debian and all(map(shutil.which, ("mmdebstrap", "qemu-system-x86_64", "ssh")))


class Guest:
    def __init__(self, folder):
        self.folder, self.root, self.port, self.process = folder, folder / "root", free_port(), None

    def install(self, *packages):
        """Makes `root`, which can be changed until the boot. A package is a name, or a file."""
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        options = ["--variant=apt", "--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount"]
        output_of("mmdebstrap", *options, *(f"--include={each}" for each in (*SYSTEM, *packages)), release, self.root)
        output_of("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        shutil.copy(self.folder / "key.pub", self.root / "etc/ssh/visitor.pub")
        (self.root / "etc/ssh/sshd_config.d/visitor.conf").write_text(SSHD)
        (self.root / "etc/systemd/network/wire.network").write_text(NETWORK)
        (self.root / "etc/hostname").write_text("guest\n")
        output_of("chroot", self.root, "systemctl", "enable", "systemd-networkd.service")
        output_of("chroot", self.root, "useradd", "--create-home", "--password", "*", "ada")

    def boot(self):
        output_of("mkfs.ext4", "-q", "-d", self.root, self.folder / "disk", "4G")
        settings = {
            "-m": "2048",
            "-smp": "2",
            "-display": "none",
            "-serial": f"file:{self.folder}/console",
            "-kernel": self.root / "vmlinuz",
            "-initrd": self.root / "initrd.img",
            "-append": "root=/dev/vda rw console=ttyS0",
            "-drive": f"file={self.folder}/disk,format=raw,if=virtio",
            "-nic": f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22",
        }
        self.process = subprocess.Popen(["qemu-system-x86_64", *(word for pair in settings.items() for word in pair)])
        self.await_boot(after=None)

    def boot_id(self):
        return self("cat /proc/sys/kernel/random/boot_id", status=None).stdout

    def await_boot(self, after):
        eventually(lambda: self.boot_id() not in ("", after), patience=10 * PATIENCE)

    def restart(self, command):
        before = self.boot_id()
        self(command, status=None)
        self.await_boot(after=before)

    def __call__(self, script, user="root", status=0, **settings):
        """Logs in, and runs the script."""
        options = {
            "BatchMode": "yes",
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
            "LogLevel": "ERROR",
            "ConnectTimeout": 20,
            "ServerAliveInterval": 10,
            "IdentityFile": self.folder / "key",
            "Port": self.port,
        }
        login = ["ssh", "-F", "none", *(f"-o{name}={value}" for name, value in options.items()), f"{user}@127.0.0.1"]
        command = [*login, f"bash -ec {shlex.quote(script)}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=5 * PATIENCE, **settings)
        assert status in (None, done.returncode), f"{script} exited {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
