// A model of the contract: an ideal device that carries out each request as early as it can.
//
// The model never sees a real device. It decides which steps a correct application may take, and
// compiles them into a program whose checks allow every legal behaviour of a real device. A request
// counts as finished only after a poll has returned its completion or a later one.
#pragma once

#include <array>
#include <list>
#include <optional>
#include <set>

#include "layout.h"
#include "program.h"

namespace explorer {

// Compiles the legal steps, then adds calls that collect all completions and destroy all objects.
Program compile(const Sequence& sequence, const Abilities& abilities);

class Model {
 public:
  enum class State {
    absent,
    init,
    ready,
    failing,  // a mistake was made on its connection, and its real state is unknown
    error,
  };

  // The checks that become valid, and the windows that are released, once a request has completed.
  struct Proof {
    std::vector<Call> checks;
    std::vector<int> windows;  // each has one user less
  };

  struct Qp {
    State state = State::absent;
    Step made;     // the step that created it
    int life = 0;  // a new number after each creation or reset
    int peer = -1;
    uint32_t mtu = 0;
    bool may_send = false;   // on iWARP, the server has to hear from the client first
    bool must_open = false;  // and the client begins with a Send
    size_t creation = 0;     // its create_qp action, whose sizes grow as later steps need more
    uint64_t builders = 0;   // for every opcode that it has posted, through either API
    bool uses_builders = false;
    Proof unordered;  // of Writes that no later request has yet ordered
    Spans last_written, last_written_content, last_read, last_read_content;
    std::optional<Span> word;  // the target of its atomics
    uint64_t word_value = 0;
  };

  struct Cq {
    bool exists = false;
    bool extended = false;
    uint32_t size = 0;
    size_t creation = 0;
    uint32_t taken = 0;  // since it was last drained
    bool has_channel = false;
    int armed_at = 0;  // 0: not armed
    bool solicited_only = false;
    bool may_fire = false;
    bool had_burst = false;
  };

  struct Srq {
    bool exists = false;
    uint32_t size = 0;
    uint32_t limit = 0;
    bool has_stray_limit = false;  // srq_limit was set at creation, where it must be ignored
    size_t creation = 0;
  };

  explicit Model(const Abilities& abilities) : abilities_(abilities) {}

  // False, with nothing changed, if a correct application could not take the step now.
  bool apply(const Step& step);
  Program finish() &&;

  const Qp& qp(uint32_t slot) const { return qps_.at(slot); }
  const Cq& cq(uint32_t slot) const { return cqs_.at(slot); }
  const Srq& srq(uint32_t slot) const { return srqs_.at(slot); }
  // The completions that must still come out of that CQ.
  uint32_t due_in(uint32_t slot) const;
  bool has_waiting_receive(uint32_t slot) { return next_receive(slot) != nullptr; }

 private:
  struct Window {
    bool exists = false;
    bool bound = false;
    int users = 0;
    int changes = 0;  // unfinished binds and invalidations, which are users too
    unsigned access = 0;
    Span rest;  // what no request has used yet
  };

  // A request that is not yet known to have finished.
  struct Work {
    uint64_t id = 0;
    bool receive = false;
    int qp = -1;  // a shared receive gets its QP and CQ with its message
    int life = -1;
    int cq = -1;
    int srq = -1;
    ibv_wc_opcode opcode = IBV_WC_RECV;
    Spans entries;

    unsigned endings = 0;  // 0: it waits for a message, or for a receive
    unsigned told = 0;     // the endings in the last `expect` call
    int decided_at = 0;
    int abandoned_at = 0;  // when its QP was reset or destroyed
    bool signalled = true;
    bool doubtful = false;       // it may stay outstanding
    bool may_be_polled = false;  // a drain has passed while it was in doubt
    bool may_be_refused = false;
    bool fenced = false;
    bool stalled = false;  // it has waited for a receive, so it is sent more than once

    int to = -1;  // the QP whose receive it takes
    int sender = -1;
    Spans content;
    int byte_len = -1;
    int flags = -1;
    uint32_t immediate = 0;
    bool solicited = false;
    bool reaches_limit = false;
    int changed_window = -1;
    Proof proof;
    Proof written;

    unsigned allowed_endings() const;
    bool is_certain() const;
  };

  // A send request while it is being built from a step.
  struct Draft;

  static constexpr uint32_t datagram_header = 40;

  // model.cc: objects, and their states.
  bool take(const Step& step);
  bool may(Operation operation);
  bool may_if(bool wanted, Operation operation) { return !wanted || may(operation); }
  size_t emit(Call call);
  void raise_argument(size_t action, size_t index, uint64_t value);
  bool create_cq(const Step& step);
  bool create_srq(const Step& step);
  bool create_qp(const Step& step);
  void begin_life(uint32_t slot);
  bool connect(const Step& step);
  bool resize_cq(const Step& step);
  bool resize_srq(const Step& step);
  bool set_limit(const Step& step);
  std::vector<uint32_t> connection_of(uint32_t slot) const;
  bool can_stop(uint32_t slot);
  bool leaves_entries_in_a_shared_cq(const std::vector<uint32_t>& ends) const;
  bool move_to_error(const Step& step);
  bool end_life(const Step& step);
  bool destroy_cq(const Step& step);
  bool destroy_srq(const Step& step);
  void settle();

  // model_posting.cc: receives, and the lists that requests are posted in.
  uint64_t new_id(const Step& step);
  bool continues_list(const Step& step, Post::Api api, int queue) const;
  void add_to_list(const Step& step, Post::Api api, int queue, const Request& request);
  void end_list();
  bool post_receive(const Step& step, bool ends_read_only = false);
  bool post_refused(const Step& step);
  void post_in_error(Work& work);
  Work* next_receive(uint32_t slot);
  Work* first_stalled(uint32_t slot);
  void advance(uint32_t slot);
  void deliver(Work& message, Work& receive);

  // model_requests.cc: send requests.
  bool post_request(const Step& step);
  bool choose_opcode(Draft& draft);
  bool choose_flags(Draft& draft);
  bool choose_window(Draft& draft);
  bool choose_receive(Draft& draft);
  bool choose_entries(Draft& draft);
  bool allows_mistake(Draft& draft);
  bool post_unwritable_receive(Draft& draft);
  int register_region(const Span& span, unsigned access, bool stale);
  void place_local(Draft& draft);
  void place_remote(Draft& draft);
  void place_atomic(Draft& draft);
  void change_window(Draft& draft);
  void note_needs(const Draft& draft);
  void note_opcode(Qp& it, uint64_t builder, Post::Api api);
  void make_mistake(Draft& draft, Work& work);

  // model_bursts.cc: traffic whose amount depends on the sizes that the device grants.
  bool can_burst(uint32_t slot) const;
  bool is_quiet(uint32_t slot, uint32_t room) const;
  void emit_burst(Call call, const std::set<uint32_t>& slots);
  bool burst(const Step& step);
  bool fill_cq(const Step& step);

  // model_completions.cc: polling, and events.
  template <class Predicate>
  uint32_t count(Predicate applies) const {
    uint32_t found = 0;
    for (const Work& work : work_) found += applies(work) ? 1 : 0;
    return found;
  }
  uint32_t load_of(int cq) const;
  void allow(Work& work, unsigned endings);
  void tell(Work& work);
  bool arm(const Step& step);
  bool must_fire(uint32_t slot);
  bool poll(const Step& step);
  void retire(uint32_t slot);

  Abilities abilities_;
  Program program_;
  Operations wanted_;  // the operations that the current step uses
  Memory memory_;
  std::array<Qp, qp_slots> qps_;
  std::array<Cq, cq_slots> cqs_;
  std::array<Srq, srq_slots> srqs_;
  std::array<Window, size_t{2} * qp_slots> windows_;
  std::list<Work> work_;  // in the order of posting
  std::optional<Post> list_;
  int clock_ = 0;
  int lives_ = 0;
  int regions_ = 2;
  uint32_t requests_ = 0;
  bool has_ah_ = false;
  bool has_set_a_limit_ = false;
  bool settling_ = false;
};

// The positions of the arguments that are known only at the end.
enum LateArgument : size_t {
  cq_channel = 2,
  srq_sges = 2,
  qp_depth = 5,
  qp_send_sges = 6,
  qp_receive_sges = 7,
  qp_inline_bytes = 8,
  qp_wr_operations = 10,
};

// What exploration.h has room for.
inline constexpr int most_lives = 128, most_regions = 32;
inline constexpr uint32_t most_requests = 2000;

}  // namespace explorer
