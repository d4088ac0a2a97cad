// A stand-in for nvidia-cuda-mps-control. With -d it becomes a daemon, which keeps the defaults and answers on a socket
// in CUDA_MPS_PIPE_DIRECTORY. Without, it passes one command from its standard input on. With --client it
// stands for a CUDA program under MPS, and the file "events" in that folder says how each of those ended. It is static,
// to run in a pod.
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::string Receive(int socket) {
  std::array<char, 256> text{};
  return read(socket, text.data(), text.size() - 1) > 0 ? text.data() : "";
}

bool Send(int socket, const std::string& text) { return send(socket, text.data(), text.size(), MSG_NOSIGNAL) >= 0; }

class Daemon {
 public:
  void Serve(int listener) {
    for (bool goes_on = true; goes_on;) {
      pollfd readable{listener, POLLIN};
      const bool is_asked = poll(&readable, 1, 20) > 0;
      std::erase_if(clients_, [this](const Client& client) { return HasGone(client); });
      has_fault_ &= !clients_.empty();
      if (is_asked) goes_on = Answer(accept(listener, nullptr, nullptr));
    }
  }

 private:
  struct Client {
    int socket = 0;
    pid_t pid = 0;
    bool has_work = true;
  };

  static void Log(const std::string& line) { std::ofstream("events", std::ios::app) << line << "\n"; }

  // One that dies with work on the card harms the server.
  bool HasGone(const Client& client) {
    pollfd readable{client.socket, POLLIN};
    if (poll(&readable, 1, 0) == 0) return false;
    const bool has_died = Receive(client.socket).empty();
    Log(has_died          ? client.has_work ? "died with work" : "died without work"
        : client.has_work ? "saved"
                          : "could not save");
    has_fault_ |= has_died && client.has_work;
    close(client.socket);
    return true;
  }

  std::string AnswerOnClients(const std::string& command, std::istream& words) {
    pid_t server = 0;
    pid_t pid = 0;
    words >> server >> pid;
    if (command == "get_server_list") return clients_.empty() ? "" : std::to_string(getpid()) + "\n";
    if (server != getpid()) return "Server not found\n";
    if (command == "get_server_status") return has_fault_ ? "FAULT\n" : "ACTIVE\n";
    std::string list;
    for (Client& client : clients_) {
      list += std::to_string(client.pid) + "\n";
      client.has_work &= command != "terminate_client" || client.pid != pid;
    }
    return command == "get_client_list" ? list : "0\n";
  }

  // False once it is to quit.
  bool Answer(int peer) {
    std::istringstream words(Receive(peer));
    std::string command;
    words >> command;
    if (command == "attach") {
      ucred caller{};
      socklen_t size = sizeof caller;
      getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &caller, &size);
      clients_.push_back({peer, caller.pid});
      Send(peer, "attached\n");
      return true;
    }
    std::string answer;
    if (command == "set_default_active_thread_percentage") words >> percentage_;
    if (command == "set_default_device_pinned_mem_limit") words >> memory_ >> memory_;
    if (command.ends_with("_default_active_thread_percentage")) answer = percentage_ + ".0\n";
    if (command == "get_default_device_pinned_mem_limit") answer = memory_ + "\n";
    if (command.starts_with("get_server_") || command.find("client") != std::string::npos)
      answer = AnswerOnClients(command, words);
    if (command == "quit") {
      unlink("control");
      unlink("nvidia-cuda-mps-control.pid");
    }
    Send(peer, answer);
    close(peer);
    return command != "quit";
  }

  std::string percentage_ = "100";
  std::string memory_ = "0M";
  std::vector<Client> clients_;
  bool has_fault_ = false;
};

// With "saves", it leaves in good order a second after SIGTERM. With "lingers", it handles that and stays.
int ActAsClient(int socket, const std::string& manner) {
  if (manner != "plain") std::signal(SIGTERM, [](int /*signal*/) {});
  Send(socket, "attach");
  std::cout << Receive(socket) << std::flush;
  do pause();
  while (manner != "saves");
  sleep(1);
  return Send(socket, "detach") ? 0 : 1;
}

int Refuse(const char* why) {
  std::cerr << why << "\n";
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  const char* folder = std::getenv("CUDA_MPS_PIPE_DIRECTORY");
  const sockaddr_un address{AF_UNIX, "control"};
  const auto* place = reinterpret_cast<const sockaddr*>(&address);
  const int end = socket(AF_UNIX, SOCK_STREAM, 0);
  const bool has_folder = chdir(folder != nullptr ? folder : "/tmp/nvidia-mps") == 0;
  const bool is_running = has_folder && connect(end, place, sizeof address) == 0;
  if (argc == 3 && std::string(argv[1]) == "--client")
    return is_running ? ActAsClient(end, argv[2]) : Refuse("No daemon");
  if (argc < 2 || std::string(argv[1]) != "-d") {
    std::string command;
    std::getline(std::cin, command);
    if (!is_running || !Send(end, command + "\n")) return Refuse("Cannot find MPS control daemon process");
    std::cout << Receive(end);
    return 0;
  }
  if (is_running || !has_folder) return Refuse("An instance of this daemon is already running, or it has no folder");
  unlink("control");
  if (bind(end, place, sizeof address) != 0 || chmod("control", 0666) != 0 || listen(end, 16) != 0)
    return Refuse("Cannot listen");
  if (const pid_t daemon = fork(); daemon != 0) {
    std::ofstream("nvidia-cuda-mps-control.pid") << daemon << "\n";
    return 0;
  }
  Daemon().Serve(end);
}
