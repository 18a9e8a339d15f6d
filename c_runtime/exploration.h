// The explorer's set-up and checks, in the common subset of C and C++. Its executor compiles this
// file, and its reproducers get parts of it, so that they judge exactly as the exploration did.
//
// Whoever includes this supplies the C library's headers, verbs.h, rdma_cma.h, and
// fail(rule, format, ...), which does not return. program.h describes the "//:" lines.
// clang-format off
// NOLINTBEGIN(modernize-use-nullptr,bugprone-multi-level-implicit-pointer-conversion)

//: patience_ms
static int patience_ms = 3000;
//: context
static struct ibv_context *context;
//: pd
static struct ibv_pd *pd;
//: port
static struct ibv_port_attr port;
//: port_number
static int port_number;
//: gid_index
static int gid_index;
//: pkey_index
static int pkey_index;
//: ip_address
static const char *ip_address;
//: cq
static struct ibv_cq *cq[4];
//: cq_ex
static struct ibv_cq_ex *cq_ex[4];
//: channel
static struct ibv_comp_channel *channel[4];
//: srq
static struct ibv_srq *srq[2];
//: qp
static struct ibv_qp *qp[6];
//: granted
static struct ibv_qp_cap granted[6];
//: qp_num
static uint32_t qp_num[128]; /* by life: see move_to_init */
//: ah
static struct ibv_ah *ah;
//: mw
static struct ibv_mw *mw[12];
//: mr
static struct ibv_mr *mr[32];
//: lkey
static uint32_t lkey[32];
//: rkey
static uint32_t rkey[32];
//: too_many
static struct ibv_sge too_many[128];
//: mem
static uint8_t mem[1 << 19] __attribute__((aligned(4096)));
//: QKEY
enum { QKEY = 0x1234 };
//: at

static uint64_t at(uint32_t offset) { return (uintptr_t)&mem[offset]; }
//: check

static void check(int error, const char *call) {
  if (error) fail(call, "it gave %d, with errno %d", error, errno);
}
//: check_refused

static void check_refused(int error, const char *rule) {
  if (!error) fail(rule, "the call returned 0");
}
//: check_bad_wr

static void check_bad_wr(const void *bad_wr, const void *refused) {
  if (bad_wr != refused) fail("bad_wr names the refused request", "it is %p", bad_wr);
}
//: pause_within

/* Returns 0 once the time is up. A pause that a busy host prolongs counts as only 20 ms. */
static int pause_within(long *waited_us) {
  struct timespec before, after;
  clock_gettime(CLOCK_MONOTONIC, &before);
  usleep(*waited_us < 20000 ? 50 : 2000);
  clock_gettime(CLOCK_MONOTONIC, &after);
  long step = (after.tv_sec - before.tv_sec) * 1000000 + (after.tv_nsec - before.tv_nsec) / 1000;
  *waited_us += step < 20000 ? step : 20000;
  return *waited_us < patience_ms * 1000L;
}
//: is_readable

static int is_readable(int fd) {
  struct pollfd waiting = {fd, POLLIN, 0};
  return poll(&waiting, 1, 0) > 0;
}
//: await_readable

static void await_readable(int fd, const char *rule) {
  for (long waited = 0; !is_readable(fd);) {
    if (!pause_within(&waited)) fail(rule, "nothing came within %d ms", patience_ms);
  }
}
//: open_port

static void open_port(const char *name) {
  struct ibv_device **list = ibv_get_device_list(NULL), **each = list;
  while (each && *each && strcmp(ibv_get_device_name(*each), name) != 0) each++;
  context = each && *each ? ibv_open_device(*each) : NULL;
  if (!context) fail("set-up", "cannot open %s", name);
  ibv_free_device_list(list);
  pd = ibv_alloc_pd(context);
  if (!pd || ibv_query_port(context, port_number, &port)) fail("set-up", "cannot use %s", name);
}
//: close_port

static void close_port(void) {
  if (ah) check(ibv_destroy_ah(ah), "ibv_destroy_ah succeeds");
  ah = NULL;
  for (int i = 0; i < 32; i++) {
    if (mr[i]) check(ibv_dereg_mr(mr[i]), "ibv_dereg_mr succeeds");
    mr[i] = NULL;
  }
  check(ibv_dealloc_pd(pd), "ibv_dealloc_pd succeeds");
  check(ibv_close_device(context), "ibv_close_device succeeds");
}
//: first_value

static uint8_t first_value(uint32_t offset) { return (offset + 1) * 2654435761U >> 24; }
//: fill

static void fill(uint32_t offset, uint32_t length) {
  for (uint32_t i = offset; i < offset + length; i++) mem[i] = first_value(i);
}
//: set_word

static void set_word(uint32_t offset, uint64_t value) { memcpy(&mem[offset], &value, 8); }
//: expect_copy

/* These bytes must be those that `source` held at the start. */
static void expect_copy(uint32_t offset, uint32_t length, uint32_t source) {
  for (uint32_t i = 0; i < length; i++) {
    if (mem[offset + i] == first_value(source + i)) continue;
    fail("memory holds the data that was moved", "byte %u of the %u at %u is %#x, not %#x", i,
         length, offset, mem[offset + i], first_value(source + i));
  }
}
//: expect_untouched

static void expect_untouched(uint32_t offset, uint32_t length) {
  for (uint32_t i = offset; i < offset + length; i++) {
    if (mem[i] != first_value(i)) fail("other memory is left alone", "byte %u has changed", i);
  }
}
//: expect_word

static void expect_word(uint32_t offset, uint64_t value) {
  uint64_t seen;
  memcpy(&seen, &mem[offset], 8);
  if (seen == value) return;
  fail("an atomic gives the right value", "%#" PRIx64 " at %u, not %#" PRIx64, seen, offset, value);
}
//: reg_mr

static void reg_mr(int i, uint32_t offset, uint32_t length, unsigned access) {
  mr[i] = ibv_reg_mr(pd, &mem[offset], length, access);
  if (!mr[i] && (errno == ENOMEM || errno == EPERM)) fail("set-up", "raise ulimit -l");
  check(!mr[i], "ibv_reg_mr succeeds");
  lkey[i] = mr[i]->lkey;
  rkey[i] = mr[i]->rkey;
}
//: dereg_mr

static void dereg_mr(int i) {
  check(ibv_dereg_mr(mr[i]), "ibv_dereg_mr succeeds");
  mr[i] = NULL;
}
//: alloc_mw

static void alloc_mw(int i, enum ibv_mw_type type) {
  mw[i] = ibv_alloc_mw(pd, type);
  check(!mw[i], "ibv_alloc_mw succeeds");
}
//: dealloc_mw

static void dealloc_mw(int i) { check(ibv_dealloc_mw(mw[i]), "ibv_dealloc_mw succeeds"); }
//: new_channel

static struct ibv_comp_channel *new_channel(int i, int wanted) {
  channel[i] = wanted ? ibv_create_comp_channel(context) : NULL;
  check(wanted && !channel[i], "ibv_create_comp_channel succeeds");
  return channel[i];
}
//: check_cq_size

static void check_cq_size(int i, int entries) {
  if (cq[i]->cqe < entries) fail("a CQ has the size asked for", "cqe is %d", cq[i]->cqe);
}
//: create_cq

static void create_cq(int i, int entries, int with_channel) {
  cq[i] = ibv_create_cq(context, entries, &cq[i], new_channel(i, with_channel), 0);
  check(!cq[i], "ibv_create_cq succeeds");
  check_cq_size(i, entries);
}
//: create_cq_ex

static void create_cq_ex(int i, int entries, int with_channel) {
  struct ibv_cq_init_attr_ex attr;
  memset(&attr, 0, sizeof attr);
  attr.cqe = entries;
  attr.cq_context = &cq[i];
  attr.channel = new_channel(i, with_channel);
  attr.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM |
                  IBV_WC_EX_WITH_SRC_QP;
  cq_ex[i] = ibv_create_cq_ex(context, &attr);
  check(!cq_ex[i], "ibv_create_cq_ex succeeds");
  cq[i] = ibv_cq_ex_to_cq(cq_ex[i]);
  check_cq_size(i, entries);
}
//: resize_cq

static void resize_cq(int i, int entries) {
  const int grows = entries > cq[i]->cqe; /* A device need not shrink it. */
  const int error = ibv_resize_cq(cq[i], entries);
  if (grows) check(error, "ibv_resize_cq succeeds");
  check_cq_size(i, entries);
}
//: destroy_cq

static void destroy_cq(int i) {
  check(ibv_destroy_cq(cq[i]), "ibv_destroy_cq succeeds");
  if (channel[i]) check(ibv_destroy_comp_channel(channel[i]), "ibv_destroy_comp_channel succeeds");
}
//: destroy_busy_cq

static void destroy_busy_cq(int i) {
  check_refused(ibv_destroy_cq(cq[i]), "a CQ in use is not destroyed");
}
//: create_srq

static void create_srq(int i, uint32_t depth, uint32_t sges, uint32_t ignored_limit) {
  struct ibv_srq_init_attr attr = {NULL, {depth, sges, ignored_limit}};
  srq[i] = ibv_create_srq(pd, &attr);
  check(!srq[i], "ibv_create_srq succeeds");
}
//: grow_srq

static void grow_srq(int i, uint32_t depth) {
  struct ibv_srq_attr attr = {depth, 0, 0};
  check(ibv_modify_srq(srq[i], &attr, IBV_SRQ_MAX_WR), "ibv_modify_srq resizes");
}
//: set_srq_limit

static void set_srq_limit(int i, uint32_t limit) {
  struct ibv_srq_attr attr = {0, 0, limit};
  check(ibv_modify_srq(srq[i], &attr, IBV_SRQ_LIMIT), "ibv_modify_srq sets a limit");
}
//: destroy_srq

static void destroy_srq(int i) { check(ibv_destroy_srq(srq[i]), "ibv_destroy_srq succeeds"); }
//: destroy_busy_srq

static void destroy_busy_srq(int i) {
  check_refused(ibv_destroy_srq(srq[i]), "an SRQ in use is not destroyed");
}
//: create_qp

/* `shared` is its SRQ, or -1. With `wr_operations` it offers the ibv_wr_* calls. */
static void create_qp(int i, enum ibv_qp_type type, int send_cq, int recv_cq, int shared, int depth,
                      int send_sges, int recv_sges, int inline_bytes, int signal_all,
                      uint64_t wr_operations) {
  struct ibv_qp_init_attr_ex attr;
  memset(&attr, 0, sizeof attr);
  attr.qp_type = type;
  attr.send_cq = cq[send_cq];
  attr.recv_cq = cq[recv_cq];
  attr.srq = shared < 0 ? NULL : srq[shared];
  attr.cap.max_send_wr = attr.cap.max_recv_wr = depth;
  attr.cap.max_send_sge = send_sges;
  attr.cap.max_recv_sge = recv_sges;
  attr.cap.max_inline_data = inline_bytes;
  attr.sq_sig_all = signal_all;
  attr.pd = pd;
  attr.send_ops_flags = wr_operations;
  attr.comp_mask = IBV_QP_INIT_ATTR_PD | (wr_operations ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0);
  qp[i] = ibv_create_qp_ex(context, &attr); /* With only a PD, this is ibv_create_qp. */
  check(!qp[i], "ibv_create_qp succeeds");
  granted[i] = attr.cap;
}
//: destroy_qp

static void destroy_qp(int i) { check(ibv_destroy_qp(qp[i]), "ibv_destroy_qp succeeds"); }
//: in_state

static struct ibv_qp_attr in_state(enum ibv_qp_state state) {
  struct ibv_qp_attr attr;
  memset(&attr, 0, sizeof attr);
  attr.qp_state = state;
  return attr;
}
//: move_to_init

/* Each pass through INIT begins a new `life`, by which completions are told apart. */
static void move_to_init(int i, int life, unsigned access) {
  struct ibv_qp_attr attr = in_state(IBV_QPS_INIT);
  attr.port_num = port_number;
  attr.pkey_index = pkey_index;
  attr.qkey = QKEY;
  attr.qp_access_flags = access;
  int mask = IBV_QP_STATE | IBV_QP_PORT;
  mask |= qp[i]->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  if (context->device->transport_type != IBV_TRANSPORT_IWARP) mask |= IBV_QP_PKEY_INDEX;
  check(ibv_modify_qp(qp[i], &attr, mask), "a QP moves to INIT");
  qp_num[life] = qp[i]->qp_num;
}
//: move_to

static void move_to(int i, enum ibv_qp_state state) {
  struct ibv_qp_attr attr = in_state(state);
  check(ibv_modify_qp(qp[i], &attr, IBV_QP_STATE), "a QP moves to ERR or RESET");
}
//: ensure_error

/* Ignores the result: an iWARP QP that is already in error may refuse the move. */
static void ensure_error(int i) {
  struct ibv_qp_attr attr = in_state(IBV_QPS_ERR);
  ibv_modify_qp(qp[i], &attr, IBV_QP_STATE);
}
//: own_path

static struct ibv_ah_attr own_path(int sl) {
  struct ibv_ah_attr path;
  memset(&path, 0, sizeof path);
  path.port_num = port_number;
  path.sl = sl;
  path.dlid = port.link_layer == IBV_LINK_LAYER_ETHERNET ? 0 : port.lid;
  if (path.dlid && !(port.flags & IBV_QPF_GRH_REQUIRED)) return path;
  path.is_global = 1;
  path.grh.sgid_index = gid_index;
  path.grh.hop_limit = 64;
  if (ibv_query_gid(context, port_number, gid_index, &path.grh.dgid)) fail("set-up", "no GID");
  return path;
}
//: create_ah

static void create_ah(int sl) {
  struct ibv_ah_attr path = own_path(sl);
  ah = ibv_create_ah(pd, &path);
  check(!ah, "ibv_create_ah succeeds");
}
//: move_to_rts

/* `filler` is the byte in the attributes that no mask names. */
static void move_to_rts(int i, int peer, enum ibv_mtu mtu, uint32_t psn, int reads, int sl,
                        int filler) {
  int to_rtr = IBV_QP_STATE, to_rts = IBV_QP_STATE | IBV_QP_SQ_PSN;
  struct ibv_qp_attr attr;
  memset(&attr, filler, sizeof attr);
  attr.qp_state = IBV_QPS_RTR;
  if (qp[i]->qp_type != IBV_QPT_UD) {
    attr.ah_attr = own_path(sl);
    to_rtr |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  }
  if (qp[i]->qp_type == IBV_QPT_RC) {
    to_rtr |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    to_rts |= IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
  }
  attr.path_mtu = mtu;
  attr.dest_qp_num = qp[peer]->qp_num;
  attr.rq_psn = attr.sq_psn = psn;
  attr.max_rd_atomic = attr.max_dest_rd_atomic = reads;
  attr.min_rnr_timer = 12;
  attr.timeout = 17;
  attr.retry_cnt = attr.rnr_retry = 7;
  check(ibv_modify_qp(qp[i], &attr, to_rtr), "a QP moves to RTR");
  attr.qp_state = IBV_QPS_RTS;
  check(ibv_modify_qp(qp[i], &attr, to_rts), "a QP moves to RTS");
}
//: cm_id next_cm_event connect_by_cm

static struct rdma_cm_id *cm_id[6];

static struct rdma_cm_id *next_cm_event(struct rdma_event_channel *events,
                                        enum rdma_cm_event_type type) {
  struct rdma_cm_event *event;
  check(rdma_get_cm_event(events, &event), "rdma_get_cm_event succeeds");
  if (event->event != type) fail("a connection is made", "%s", rdma_event_str(event->event));
  struct rdma_cm_id *id = event->id;
  rdma_ack_cm_event(event);
  return id;
}

/* Only librdmacm can connect an iWARP QP. */
static void connect_by_cm(int client, int server, int reads) {
  struct addrinfo hints, *own;
  memset(&hints, 0, sizeof hints);
  hints.ai_flags = AI_NUMERICHOST;
  if (getaddrinfo(ip_address, NULL, &hints, &own)) fail("set-up", "no address: %s", ip_address);
  struct rdma_event_channel *near = rdma_create_event_channel(), *far = rdma_create_event_channel();
  struct rdma_cm_id *listener = NULL;
  if (!near || !far || rdma_create_id(far, &listener, NULL, RDMA_PS_TCP) ||
      rdma_bind_addr(listener, own->ai_addr) || rdma_listen(listener, 1) ||
      rdma_create_id(near, &cm_id[client], NULL, RDMA_PS_TCP) ||
      rdma_resolve_addr(cm_id[client], own->ai_addr, rdma_get_local_addr(listener), 2000)) {
    fail("set-up", "librdmacm cannot use %s: errno %d", ip_address, errno);
  }
  freeaddrinfo(own);
  next_cm_event(near, RDMA_CM_EVENT_ADDR_RESOLVED);
  check(rdma_resolve_route(cm_id[client], 2000), "rdma_resolve_route succeeds");
  next_cm_event(near, RDMA_CM_EVENT_ROUTE_RESOLVED);
  struct rdma_conn_param offer;
  memset(&offer, 0, sizeof offer);
  offer.initiator_depth = offer.responder_resources = reads;
  offer.qp_num = qp[client]->qp_num;
  check(rdma_connect(cm_id[client], &offer), "rdma_connect succeeds");
  cm_id[server] = next_cm_event(far, RDMA_CM_EVENT_CONNECT_REQUEST);
  offer.qp_num = qp[server]->qp_num;
  check(rdma_accept(cm_id[server], &offer), "rdma_accept succeeds");
  next_cm_event(near, RDMA_CM_EVENT_ESTABLISHED);
  next_cm_event(far, RDMA_CM_EVENT_ESTABLISHED);
  rdma_destroy_id(listener);
}
//: destroy_cm_id

static void destroy_cm_id(int i) {
  struct rdma_event_channel *events = cm_id[i]->channel;
  check(rdma_destroy_id(cm_id[i]), "rdma_destroy_id succeeds");
  rdma_destroy_event_channel(events);
}
//: SUCCESS SILENCE FLUSH ERROR awaited awaited_count find_awaited

/* How a request may end. SILENCE is without a completion; ERROR is any failure but a flush. */
enum { SUCCESS = 1, SILENCE = 2, FLUSH = 4, ERROR = 8 };

static struct awaited {
  uint64_t wr_id;
  int cq, life, endings, ended;
  enum ibv_wc_opcode opcode;
  int byte_len, flags, sender; /* -1: undefined */
  uint32_t immediate;
} awaited[2560];
static int awaited_count;

static struct awaited *find_awaited(uint64_t wr_id) {
  for (int i = awaited_count - 1; i >= 0; i--) {
    if (awaited[i].wr_id == wr_id) return &awaited[i];
  }
  return NULL;
}
//: expect

/* The requests of one queue are named in the order in which they must complete. */
static void expect(uint64_t wr_id, int in_cq, int life, enum ibv_wc_opcode opcode, int endings) {
  struct awaited *it = find_awaited(wr_id);
  if (!it) {
    struct awaited fresh = {wr_id, in_cq, life, 0, 0, opcode, -1, -1, -1, 0};
    it = &awaited[awaited_count++];
    *it = fresh;
  }
  it->endings = endings;
}
//: expect_fields

static void expect_fields(uint64_t wr_id, int byte_len, int flags, uint32_t immediate, int sender) {
  struct awaited *it = find_awaited(wr_id);
  it->byte_len = byte_len;
  it->flags = flags;
  it->immediate = immediate;
  it->sender = sender;
}
//: excuse

static void excuse(uint64_t wr_id) { find_awaited(wr_id)->ended = SILENCE; }
//: check_field judge

static void check_field(const char *rule, uint64_t wr_id, uint32_t seen, uint32_t right) {
  if (seen != right) fail(rule, "request %#" PRIx64 " has %u, not %u", wr_id, seen, right);
}

static void judge(int in_cq, const struct ibv_wc *wc) {
  const uint64_t id = wc->wr_id;
  const char *status = ibv_wc_status_str(wc->status);
  struct awaited *it = find_awaited(id);
  if (!it || it->ended || it->cq != in_cq) {
    const char *why = !it ? "is not due" : it->ended ? "has ended" : "belongs to another CQ";
    fail("a completion is that of an outstanding request", "%#" PRIx64 " (%s) %s", id, status, why);
  }
  int ending = wc->status == IBV_WC_WR_FLUSH_ERR ? FLUSH : wc->status ? ERROR : SUCCESS;
  if (!(it->endings & ending)) {
    fail(ending == SUCCESS && it->endings == SILENCE ? "an unsignalled request succeeds in silence"
                                                     : "a request ends with an allowed status",
         "request %#" PRIx64 ": %s", id, status);
  }
  for (struct awaited *earlier = awaited; earlier < it; earlier++) {
    if (earlier->life != it->life || (earlier->opcode ^ it->opcode) & IBV_WC_RECV) continue;
    if (!earlier->ended && !(earlier->endings & SILENCE)) {
      fail("a queue completes in order", "%#" PRIx64 " came before %#" PRIx64, id, earlier->wr_id);
    }
    if (!earlier->ended) earlier->ended = SILENCE;
    if (ending == SUCCESS && earlier->ended & (FLUSH | ERROR) &&
        context->device->transport_type != IBV_TRANSPORT_IWARP) {
      fail("nothing succeeds behind a failure", "request %#" PRIx64 " did", id);
    }
  }
  it->ended = ending;
  check_field("a completion names its QP", id, wc->qp_num, qp_num[it->life]);
  if (ending != SUCCESS) return;
  check_field("a completion has its opcode", id, wc->opcode, it->opcode);
  if (it->byte_len >= 0) check_field("byte_len is right", id, wc->byte_len, it->byte_len);
  if (it->sender >= 0) check_field("src_qp is right", id, wc->src_qp, qp_num[it->sender]);
  if (it->flags < 0) return;
  const unsigned flags = wc->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV);
  check_field("wc_flags are right", id, flags, it->flags);
  if (flags & IBV_WC_WITH_IMM) check_field("imm_data is right", id, wc->imm_data, it->immediate);
}
//: poll_plain

static int poll_plain(int i, int room) {
  struct ibv_wc wc[32];
  int count = ibv_poll_cq(cq[i], room, wc);
  if (count < 0 || count > room) fail("ibv_poll_cq succeeds", "it gave %d", count);
  for (int n = 0; n < count; n++) judge(i, &wc[n]);
  return count;
}
//: poll_extended

static int poll_extended(int i, int room) {
  struct ibv_cq_ex *it = cq_ex[i];
  struct ibv_poll_cq_attr attr = {0};
  int count = 0, error = ibv_start_poll(it, &attr);
  while (!error) {
    struct ibv_wc wc;
    memset(&wc, 0, sizeof wc);
    wc.wr_id = it->wr_id;
    wc.status = it->status;
    wc.qp_num = ibv_wc_read_qp_num(it);
    if (wc.status == IBV_WC_SUCCESS) {
      wc.opcode = ibv_wc_read_opcode(it);
      wc.byte_len = ibv_wc_read_byte_len(it);
      wc.wc_flags = ibv_wc_read_wc_flags(it);
      wc.src_qp = ibv_wc_read_src_qp(it);
      if (wc.wc_flags & IBV_WC_WITH_IMM) wc.imm_data = ibv_wc_read_imm_data(it);
    }
    judge(i, &wc);
    if (++count == room) break;
    error = ibv_next_poll(it);
  }
  if (count) ibv_end_poll(it);
  if (error && error != ENOENT) fail("an empty CQ gives ENOENT", "it gave %d", error);
  return count;
}
//: take

/* Takes `count` completions, up to `room` at a time. */
static void take(int (*poll_with)(int, int), int i, int room, int count) {
  for (long waited = 0; count > 0;) {
    int taken = poll_with(i, room < count ? room : count);
    if (!taken && !pause_within(&waited)) fail("every request completes", "%d did not", count);
    count -= taken;
  }
}
//: drain

/* Takes every completion that is due, up to `room` at a time, and then finds the CQ empty. */
static void drain(int (*poll_with)(int, int), int i, int room) {
  long waited = 0;
  for (struct awaited *it = awaited; it < awaited + awaited_count; it++) {
    while (it->cq == i && !it->ended && !(it->endings & SILENCE)) {
      if (poll_with(i, room) || pause_within(&waited)) continue;
      fail("every request completes", "%#" PRIx64 " did not within %d ms", it->wr_id, patience_ms);
    }
  }
  while (poll_with(i, room)) continue;
}
//: add_garbage

/* Fills the members that the request's opcode and QP type do not use. */
static void add_garbage(struct ibv_send_wr *wr, enum ibv_qp_type type) {
  const struct ibv_send_wr clean = *wr;
  const enum ibv_wr_opcode op = wr->opcode;
  memset(wr, 0xa5, sizeof *wr);
  wr->wr_id = clean.wr_id;
  wr->next = clean.next;
  wr->sg_list = clean.sg_list;
  wr->num_sge = clean.num_sge;
  wr->opcode = op;
  wr->send_flags = clean.send_flags;
  if (op == IBV_WR_SEND_WITH_IMM || op == IBV_WR_RDMA_WRITE_WITH_IMM) wr->imm_data = clean.imm_data;
  if (op == IBV_WR_SEND_WITH_INV || op == IBV_WR_LOCAL_INV) {
    wr->invalidate_rkey = clean.invalidate_rkey;
  }
  if (op == IBV_WR_RDMA_WRITE || op == IBV_WR_RDMA_WRITE_WITH_IMM || op == IBV_WR_RDMA_READ) {
    wr->wr.rdma = clean.wr.rdma;
  }
  if (op == IBV_WR_ATOMIC_CMP_AND_SWP || op == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    wr->wr.atomic = clean.wr.atomic;
  }
  if (op == IBV_WR_BIND_MW) wr->bind_mw = clean.bind_mw;
  if (type == IBV_QPT_UD) wr->wr.ud = clean.wr.ud;
  for (int n = 0; wr->send_flags & IBV_SEND_INLINE && n < wr->num_sge; n++) {
    wr->sg_list[n].lkey = 0xa5a5a5a5;
  }
}
//: MOST_AT_ONCE MESSAGE BURST_ID least post_in_burst

enum { MOST_AT_ONCE = 256, MESSAGE = 8, BURST_ID = 0x100000 };

static int least(int a, int b) { return a < b ? a : b; }

static void post_in_burst(int i, uint64_t wr_id, enum ibv_wr_opcode opcode, uint32_t source,
                          uint32_t target) {
  struct ibv_sge entry = {at(source), MESSAGE, lkey[0]};
  struct ibv_send_wr wr, *bad_wr;
  memset(&wr, 0, sizeof wr);
  wr.wr_id = wr_id;
  wr.sg_list = &entry;
  wr.num_sge = 1;
  wr.opcode = opcode;
  wr.send_flags = IBV_SEND_SIGNALED;
  if (opcode == IBV_WR_RDMA_WRITE) {
    wr.wr.rdma.remote_addr = at(target);
    wr.wr.rdma.rkey = rkey[0];
  }
  check(ibv_post_send(qp[i], &wr, &bad_wr), "a queue takes its granted depth");
}
//: burst

/* Sends messages from QP `i` to `peer`, as many at a time as the granted sizes allow. They go
   `eighths` of the way round the send CQ or, with `deep`, round the deeper work queue. */
static void burst(int (*poll_sends)(int, int), int i, int life, int send_cq,
                  int (*poll_receives)(int, int), int peer, int peer_life, int recv_cq, int deep,
                  int eighths, uint32_t source, uint32_t sink) {
  const int sends = granted[i].max_send_wr, receives = granted[peer].max_recv_wr;
  const int per_message = send_cq == recv_cq ? 2 : 1, others = awaited_count;
  const int room = least(cq[send_cq]->cqe, cq[recv_cq]->cqe) / per_message;
  const int at_once = least(least(sends, receives), least(room, MOST_AT_ONCE));
  const int lap = deep ? (sends > receives ? sends : receives) : cq[send_cq]->cqe / per_message;
  const int total = 1 + least(lap, 1024) * eighths / 8;
  for (int done = 0, count = 1; done < total; done += count, count = least(at_once, total - done)) {
    fill(sink, count * MESSAGE);
    for (int n = 0; n < count; n++) {
      const uint64_t id = BURST_ID + 2 * (done + n);
      struct ibv_sge entry = {at(sink + n * MESSAGE), MESSAGE, lkey[0]};
      struct ibv_recv_wr wr = {id, NULL, &entry, 1}, *bad_wr;
      check(ibv_post_recv(qp[peer], &wr, &bad_wr), "a queue takes its granted depth");
      expect(id, recv_cq, peer_life, IBV_WC_RECV, SUCCESS);
      expect_fields(id, MESSAGE, 0, 0, -1);
    }
    for (int n = 0; n < count; n++) {
      const uint64_t id = BURST_ID + 2 * (done + n) + 1;
      post_in_burst(i, id, IBV_WR_SEND, source + (done + n) % MOST_AT_ONCE * MESSAGE, 0);
      expect(id, send_cq, life, IBV_WC_SEND, SUCCESS);
    }
    drain(poll_sends, send_cq, 1);
    drain(poll_receives, recv_cq, 1);
    for (int n = 0; n < count; n++) {
      expect_copy(sink + n * MESSAGE, MESSAGE, source + (done + n) % MOST_AT_ONCE * MESSAGE);
    }
    awaited_count = others;
  }
}
//: fill_cq

/* Completes one Write, and then as many at once as the CQ and the send queue hold. */
static void fill_cq(int (*poll_with)(int, int), int i, int life, int in_cq, uint32_t source,
                    uint32_t target) {
  const int counts[] = {1, least(least(cq[in_cq]->cqe, granted[i].max_send_wr), MOST_AT_ONCE)};
  const int others = awaited_count;
  for (int round = 0; round < 2; round++) {
    for (int n = 0; n < counts[round]; n++) {
      post_in_burst(i, BURST_ID + n, IBV_WR_RDMA_WRITE, source, target);
      expect(BURST_ID + n, in_cq, life, IBV_WC_RDMA_WRITE, SUCCESS);
    }
    /* No verb tells that a CQ is full. If this pause is too short, the check is only weaker. */
    usleep(200 * counts[round]);
    drain(poll_with, in_cq, 1);
    awaited_count = others;
  }
}
//: arm

static void arm(int i, int solicited_only) {
  check(ibv_req_notify_cq(cq[i], solicited_only), "ibv_req_notify_cq succeeds");
}
//: expect_cq_event

static void expect_cq_event(int i) {
  struct ibv_cq *woken;
  void *cq_context;
  await_readable(channel[i]->fd, "an armed CQ raises its event");
  check(ibv_get_cq_event(channel[i], &woken, &cq_context), "ibv_get_cq_event succeeds");
  if (woken != cq[i] || cq_context != &cq[i]) fail("an event names its CQ", "%p", cq_context);
  ibv_ack_cq_events(woken, 1);
}
//: expect_no_cq_event

static void expect_no_cq_event(int i) {
  if (is_readable(channel[i]->fd)) fail("a CQ raises only the events asked for", "CQ %d", i);
}
//: raised raised_count keep_next_event

static struct ibv_async_event raised[256];
static int raised_count;

static void keep_next_event(void) {
  check(ibv_get_async_event(context, &raised[raised_count]), "ibv_get_async_event succeeds");
  ibv_ack_async_event(&raised[raised_count++]);
}
//: expect_no_limit_event

static void expect_no_limit_event(int i) {
  while (raised_count < 256 && is_readable(context->async_fd)) keep_next_event();
  for (int n = 0; n < raised_count; n++) {
    if (raised[n].event_type != IBV_EVENT_SRQ_LIMIT_REACHED) continue;
    if (raised[n].element.srq == srq[i]) fail("srq_limit is ignored at creation", "SRQ %d", i);
  }
}
//: expect_async_event

/* Events may come in any order, so those that do not match are kept for later checks. */
static void expect_async_event(enum ibv_event_type type, const void *object, const char *rule) {
  for (int n = 0;; n++) {
    if (n == 256) fail(rule, "256 other events came");
    if (n == raised_count) {
      await_readable(context->async_fd, rule);
      keep_next_event();
    }
    if (raised[n].event_type != type || (const void *)raised[n].element.qp != object) continue;
    raised[n] = raised[--raised_count];
    return;
  }
}
//: expect_limit_event

static void expect_limit_event(int i) {
  expect_async_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq[i], "an SRQ below its limit raises an event");
}
//: expect_last_wqe_event

static void expect_last_wqe_event(int i) {
  expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, qp[i], "a QP that leaves its SRQ says so");
}
//: end_of_the_parts
// NOLINTEND(modernize-use-nullptr,bugprone-multi-level-implicit-pointer-conversion)
