// What the program of every model does: reads its flags, and serves one card to QEMU.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <cstdio>
#include <exception>

#include "vfio_user/server.h"

namespace models::vfio_user {

class Program {
 public:
  Program(const char* name, const char* description) : flags(description, name) {
    flags.add_option("--socket", socket_, "An inherited socket, connected to QEMU's vfio-user-pci")
        ->required();
    flags.add_option("--card", card_, "Cards with different numbers have different addresses")
        ->check(CLI::Range(0, 255));
    flags.add_flag("--verbose", verbose_, "Log each firmware command to standard error");
  }

  // Serves the pci::Function that `make(Guest&)` returns. Returns the exit status.
  template <typename Make>
  int run(int argc, char** argv, Make make) {
    try {
      flags.parse(argc, argv);
      Guest guest;
      auto function = make(guest);
      Server server(Descriptor(socket_), guest, function);
      while (server.turn(also_wait_for)) {
      }
      return 0;
    } catch (const CLI::ParseError& mistake) {
      return flags.exit(mistake) == 0 ? 0 : kBadUsage;
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "%s: %s\n", flags.get_name().c_str(), failure.what());
      return kFailed;
    }
  }

  // These are known once run() has read the flags.
  uint8_t card() const { return card_; }
  std::FILE* log() const { return verbose_ ? stderr : nullptr; }

  CLI::App flags;  // A model may add its own.
  std::function<pollfd()> also_wait_for = Server::nothing_else;

 private:
  static constexpr int kFailed = 1;
  static constexpr int kBadUsage = 2;

  int socket_ = -1;
  int card_ = 0;
  bool verbose_ = false;
};

}  // namespace models::vfio_user
