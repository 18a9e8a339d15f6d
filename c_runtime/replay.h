// The set-up and the waits of a reproducer that is made from a trace. See program.h.
// clang-format off

//: NEED

/* A step that is not the bug must work, or the program can say nothing. */
#define NEED(x) ({ __typeof__(x) good = (x); \
  if (!good) { printf("set-up failed in line %d, errno %d\n", __LINE__, errno); exit(2); } good; })
//: WAIT_FOR
#define WAIT_FOR(x, ms) ({ int met, left = ms; while (!(met = (x)) && left--) usleep(1000); met; })
//: IS_IWARP PKEY_UNLESS_IWARP
#define IS_IWARP (context->device->transport_type == IBV_TRANSPORT_IWARP)
#define PKEY_UNLESS_IWARP (IS_IWARP ? 0 : IBV_QP_PKEY_INDEX)
//: context port_number

static struct ibv_context *context;
static int port_number = 1;
//: wc
static struct ibv_wc wc;
//: open_device

static void open_device(int argc, char **argv) {
  if (argc < 2) printf("usage: %s DEVICE [PORT]\n", argv[0]), exit(2);
  if (argc > 2) port_number = atoi(argv[2]);
  for (struct ibv_device **it = ibv_get_device_list(NULL); it && *it; it++)
    if (!strcmp(ibv_get_device_name(*it), argv[1])) context = ibv_open_device(*it);
  if (!context) printf("cannot open %s\n", argv[1]), exit(2);
}
//: path_to_self

/* By LID if the port has one, by the IPv4 GID on RoCE, and otherwise by the first GID. */
static struct ibv_ah_attr path_to_self(void) {
  struct ibv_port_attr port;
  struct ibv_gid_entry it;
  NEED(!ibv_query_port(context, port_number, &port));
  if (port.lid) return (struct ibv_ah_attr){.dlid = port.lid, .port_num = port_number};
  for (int i = 0; NEED(i < port.gid_tbl_len); i++)
    if (!ibv_query_gid_ex(context, port_number, i, &it, 0) && (it.gid_type == IBV_GID_TYPE_IB ||
        (it.gid_type == IBV_GID_TYPE_ROCE_V2 && it.gid.raw[10] == 0xff))) break;
  return (struct ibv_ah_attr){.grh = {.dgid = it.gid, .sgid_index = it.gid_index, .hop_limit = 64},
                              .is_global = 1, .port_num = port_number};
}
//: own_address

/* The first IP address of this host that librdmacm takes for the port's. */
static struct sockaddr *own_address(int family) {
  struct ifaddrs *it;
  struct rdma_cm_id *id;
  for (NEED(!getifaddrs(&it)); NEED(it); it = it->ifa_next) {
    if (!it->ifa_addr || it->ifa_addr->sa_family != family || it->ifa_flags & IFF_LOOPBACK) continue;
    NEED(!rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
    int is_own = !rdma_bind_addr(id, it->ifa_addr) && id->verbs &&
                 id->verbs->device == context->device && id->port_num == port_number;
    rdma_destroy_id(id);
    if (is_own) break;
  }
  return it->ifa_addr;
}
//: ip_address

static struct sockaddr *ip_address(const char *text) {
  struct addrinfo *found;
  NEED(!getaddrinfo(text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found));
  return found->ai_addr;
}
//: size_of

static socklen_t size_of(const struct sockaddr *address) {
  return address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}
//: as_text

static const char *as_text(const struct sockaddr *address) {
  char *text = malloc(NI_MAXHOST);
  NEED(!getnameinfo(address, size_of(address), text, NI_MAXHOST, NULL, 0, NI_NUMERICHOST));
  return text;
}
//: PORT_OF

#define PORT_OF(address) (((struct sockaddr_in *)(address))->sin_port)
//: with_port

static struct sockaddr *with_port(const struct sockaddr *address, in_port_t port) {
  struct sockaddr *copy = memcpy(malloc(size_of(address)), address, size_of(address));
  PORT_OF(copy) = port;
  return copy;
}
//: buffer

/* Zeros at the start of a page, with spare memory on both sides. */
static char *buffer(size_t length) {
  char *pages = mmap(NULL, length + 0x20000, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return NEED(pages == MAP_FAILED ? NULL : pages) + 0x10000;
}
//: large_buffer

/* The same few pages again and again, so that a long range takes little memory. */
static char *large_buffer(size_t length) {
  const size_t piece = 4 << 20;
  char *start = buffer(length + piece);
  int file = memfd_create("pages", 0);
  NEED(!ftruncate(file, piece));
  for (char *at = start; at < start + length; at += piece)
    NEED(mmap(at, piece, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == at);
  return start;
}
//: share

/* Replaces these pages with a shared mapping of a file that has the same bytes. */
static void share(char *start, size_t length, int protection) {
  size_t offset = (uintptr_t)start % getpagesize();
  int file = memfd_create("pages", 0);
  NEED(write(file, start -= offset, length += offset) > 0);
  NEED(mmap(start, length, protection, MAP_SHARED | MAP_FIXED, file, 0) == start);
}
//: open_descriptors

static int open_descriptors(void) {
  int count = 0;
  for (int fd = 0; fd < 1024; fd++) count += fcntl(fd, F_GETFD) >= 0;
  return count;
}
//: fill

/* Writes bytes that count from `first` up to 251, and then again from 1. */
static void fill(void *memory, size_t length, int first) {
  for (size_t i = 0; i < length; i++) ((uint8_t *)memory)[i] = 1 + (first - 1 + i) % 251;
}
//: counts_up

/* Whether these are the bytes that count from `first` up to 251, and then again from 1. */
static int counts_up(const void *memory, size_t length, int first) {
  for (size_t i = 0; i < length; i++)
    if (((const uint8_t *)memory)[i] != 1 + (first - 1 + i) % 251) return 0;
  return 1;
}
//: all_are

static int all_are(const void *memory, size_t length, int byte) {
  for (size_t i = 0; i < length; i++)
    if (((const uint8_t *)memory)[i] != byte) return 0;
  return 1;
}
//: readable

static int readable(int fd, int ms) { return poll(&(struct pollfd){fd, POLLIN, 0}, 1, ms) > 0; }
//: poll_batch

/* Takes one completion into `wc`, in a batch of its own. */
static int poll_batch(struct ibv_cq_ex *cq) {
  if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0})) return 0;
  wc = (struct ibv_wc){.wr_id = cq->wr_id, .status = cq->status};
  if (wc.status == IBV_WC_SUCCESS) {
    wc.opcode = ibv_wc_read_opcode(cq);
    wc.byte_len = ibv_wc_read_byte_len(cq);
    wc.wc_flags = ibv_wc_read_wc_flags(cq);
  }
  ibv_end_poll(cq);
  return 1;
}
//: NO_EVENT ANY_TYPE next_event

/* The next asynchronous event of `object` among the bits of `types`. Others are kept for later. */
enum { NO_EVENT = -1, ANY_TYPE = -1 };
static int next_event(struct ibv_context *of, void *object, int types, int ms) {
  static struct ibv_async_event kept[256];
  static int count;
  for (int i = 0; NEED(i < 256); i++) {
    if (i == count && !readable(of->async_fd, ms)) break;
    if (i == count) NEED(!ibv_get_async_event(of, &kept[count++])), ibv_ack_async_event(&kept[i]);
    if (kept[i].element.qp != object || !(types >> kept[i].event_type & 1)) continue;
    kept[i].element.qp = NULL;
    return kept[i].event_type;
  }
  return NO_EVENT;
}
//: event next_cm_event

/* Copies the channel's next event to `event`, and acknowledges it. */
static struct rdma_cm_event event;
static int next_cm_event(struct rdma_event_channel *channel, int ms) {
  struct rdma_cm_event *it;
  if (!readable(channel->fd, ms)) return 0;
  NEED(!rdma_get_cm_event(channel, &it));
  event = *it;
  return NEED(!rdma_ack_cm_event(it));
}
//: start_thread

static void start_thread(void *(*routine)(void *)) {
  pthread_t thread;
  NEED(!pthread_create(&thread, NULL, routine, NULL));
}
//: catch_crash

static void crashed(int number) {
  printf("seen:     %s\n", number == SIGALRM ? "it hangs" : strsignal(number));
  fflush(stdout);
  _exit(1);
}

static void catch_crash(void) {
  int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM};
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) signal(fatal[i], crashed);
}
//: watch_kernel_log kernel_report

static int kernel_log;
static void watch_kernel_log(void) {
  NEED((kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK)) >= 0); /* This may take root. */
  lseek(kernel_log, 0, SEEK_END);
}

/* A WARN_ONCE needs `echo 1 > /sys/kernel/debug/clear_warn_once` before it shows again. */
static const char *kernel_report(void) {
  static char line[8192];
  ssize_t size;
  while ((size = read(kernel_log, line, sizeof line - 1)) > 0) {
    line[size - 1] = 0;
    const char *text = strchr(line, ';') + 1;
    if (strstr(text, "WARNING:") || strstr(text, "BUG:") || strstr(text, "Oops")) return text;
  }
  return NULL;
}
//: repeat

/* The bug is a race. Each round is a child process, and the first that shows it ends the program. */
static void repeat(int rounds) {
  for (int status; rounds-- > 1 && fork();)
    if (wait(&status) > 0 && status != 0) exit(WIFEXITED(status) ? WEXITSTATUS(status) : 2);
}
//: end_of_the_parts
