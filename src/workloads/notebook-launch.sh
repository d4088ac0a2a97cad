#!/bin/sh
# Starts a notebook's server in the current folder. usage: notebook-launch.sh jupyter|vscode PORT
# It listens on BERTH_NOTEBOOK_SOCKET if that is set, and otherwise on PORT, where it demands the notebook's secret.
# Kubeflow's images would start theirs with no login at all.
type=$1 port=$2 socket=${BERTH_NOTEBOOK_SOCKET:-}
unset BERTH_LAUNCH

need() {
  command -v "$1" >/dev/null && return
  echo "berth: $1 is not on the PATH ($PATH); install it, or choose an image that has it" >&2
  exit 127
}

[ -w "${HOME:-/nonexistent}" ] || export HOME="$PWD"
# Where Kubeflow's images keep the files of a new home.
[ ! -d "${HOME_TMP:-/nonexistent}" ] || cp -nrT "$HOME_TMP" "$HOME"
PATH=$PATH:$HOME/.local/bin
SHELL=${SHELL:-$(getent passwd "$(id -u)" 2>/dev/null | cut -d: -f7)}
case $SHELL in */*sh) ;; *) SHELL=$(command -v bash || echo /bin/sh) ;; esac
export SHELL
private=${socket%/*}
# A kernel's socket goes here, and its path must be short.
[ -n "$socket" ] && [ ${#private} -le 54 ] || private=$(mktemp -d) || exit
[ -z "$socket" ] || rm -f "$socket"

case $type in
jupyter)
  need jupyter-lab
  export JUPYTER_RUNTIME_DIR="$private" JUPYTERLAB_WORKSPACES_DIR="$PWD/.jupyter/lab/workspaces"
  # Over TCP, any user of the machine could listen to a kernel's output. A login shell would replace the PATH.
  set -- --no-browser --allow-root --ServerApp.base_url="$NB_PREFIX" --ServerApp.root_dir="$PWD" \
    --ServerApp.allow_remote_access=True --KernelManager.transport=ipc \
    --ServerApp.terminado_settings="{'shell_command': ['$SHELL']}"
  [ -z "$socket" ] || exec jupyter-lab "$@" --ServerApp.sock="$socket" --ServerApp.token=
  exec jupyter-lab "$@" --ip=0.0.0.0 --port="$port" --ServerApp.port_retries=0
  ;;
vscode)
  need code-server
  export VSCODE_CLI=1 # So that it keeps this PATH, and does not ask a login shell for one.
  set -- --disable-telemetry --disable-update-check --disable-workspace-trust --session-socket "$private/session.sock"
  [ -z "$socket" ] || exec code-server "$@" --socket "$socket" --socket-mode 600 --auth none \
    --user-data-dir .code-server --extensions-dir .code-server/extensions .
  exec code-server "$@" --bind-addr "0.0.0.0:$port" --auth password .
  ;;
*)
  echo "berth: it starts only JupyterLab and code-server; give this notebook a command" >&2
  exit 127
  ;;
esac
