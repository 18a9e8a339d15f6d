// The scripted peer of a reproducer: a TCP socket for iWARP, and a packet socket for RoCE.
// See program.h. Each field is its first bit and its number of bits, under the harness's name.
// clang-format off

//: MPA_WANTS_MARKERS
#define MPA_WANTS_MARKERS 128, 1
//: MPA_WANTS_CRC
#define MPA_WANTS_CRC 129, 1
//: MPA_REJECTED
#define MPA_REJECTED 130, 1
//: MPA_ENHANCED
#define MPA_ENHANCED 131, 1
//: MPA_RESERVED
#define MPA_RESERVED 132, 4
//: MPA_REVISION
#define MPA_REVISION 136, 8
//: MPA_PRIVATE_LENGTH
#define MPA_PRIVATE_LENGTH 144, 16
//: MPA_PEER_TO_PEER
#define MPA_PEER_TO_PEER 160, 1
//: MPA_RTR_SEND
#define MPA_RTR_SEND 161, 1
//: MPA_IRD
#define MPA_IRD 162, 14
//: MPA_RTR_WRITE
#define MPA_RTR_WRITE 176, 1
//: MPA_RTR_READ
#define MPA_RTR_READ 177, 1
//: MPA_ORD
#define MPA_ORD 178, 14
//: DDP_TAGGED
#define DDP_TAGGED 0, 1
//: DDP_LAST
#define DDP_LAST 1, 1
//: DDP_RESERVED
#define DDP_RESERVED 2, 4
//: DDP_VERSION
#define DDP_VERSION 6, 2
//: RDMAP_VERSION
#define RDMAP_VERSION 8, 2
//: RDMAP_RESERVED
#define RDMAP_RESERVED 10, 2
//: RDMAP_OPCODE
#define RDMAP_OPCODE 12, 4
//: DDP_STAG
#define DDP_STAG 16, 32
//: DDP_TAGGED_OFFSET
#define DDP_TAGGED_OFFSET 48, 64
//: RDMAP_INVALIDATE_STAG
#define RDMAP_INVALIDATE_STAG 16, 32
//: DDP_QUEUE
#define DDP_QUEUE 48, 32
//: DDP_MSN
#define DDP_MSN 80, 32
//: DDP_MESSAGE_OFFSET
#define DDP_MESSAGE_OFFSET 112, 32
//: READ_SINK_STAG
#define READ_SINK_STAG 144, 32
//: READ_SINK_OFFSET
#define READ_SINK_OFFSET 176, 64
//: READ_SIZE
#define READ_SIZE 240, 32
//: READ_SOURCE_STAG
#define READ_SOURCE_STAG 272, 32
//: READ_SOURCE_OFFSET
#define READ_SOURCE_OFFSET 304, 64
//: TERMINATE_CAUSE
#define TERMINATE_CAUSE 144, 16
//: TERMINATE_HAS_LENGTH
#define TERMINATE_HAS_LENGTH 160, 1
//: TERMINATE_HAS_DDP_HEADER
#define TERMINATE_HAS_DDP_HEADER 161, 1
//: TERMINATE_HAS_READ_HEADER
#define TERMINATE_HAS_READ_HEADER 162, 1
//: TERMINATE_RESERVED
#define TERMINATE_RESERVED 163, 13
//: TERMINATE_SEGMENT_LENGTH
#define TERMINATE_SEGMENT_LENGTH 176, 16
//: BTH_SERVICE
#define BTH_SERVICE 0, 3
//: BTH_OPERATION
#define BTH_OPERATION 3, 5
//: BTH_SOLICITED
#define BTH_SOLICITED 8, 1
//: BTH_MIG_REQ
#define BTH_MIG_REQ 9, 1
//: BTH_PAD_COUNT
#define BTH_PAD_COUNT 10, 2
//: BTH_VERSION
#define BTH_VERSION 12, 4
//: BTH_PKEY
#define BTH_PKEY 16, 16
//: BTH_CONGESTION
#define BTH_CONGESTION 32, 2
//: BTH_RESERVED6
#define BTH_RESERVED6 34, 6
//: BTH_DEST_QP
#define BTH_DEST_QP 40, 24
//: BTH_ACK_REQUEST
#define BTH_ACK_REQUEST 64, 1
//: BTH_RESERVED7
#define BTH_RESERVED7 65, 7
//: BTH_PSN
#define BTH_PSN 72, 24
//: VIRTUAL_ADDRESS
#define VIRTUAL_ADDRESS 96, 64
//: RKEY
#define RKEY 160, 32
//: RETH_LENGTH
#define RETH_LENGTH 192, 32
//: ATOMIC_SWAP_OR_ADD
#define ATOMIC_SWAP_OR_ADD 192, 64
//: ATOMIC_COMPARE
#define ATOMIC_COMPARE 256, 64
//: IETH_RKEY
#define IETH_RKEY 96, 32
//: AETH_TYPE
#define AETH_TYPE 96, 3
//: AETH_CREDITS
#define AETH_CREDITS 99, 5
//: AETH_MSN
#define AETH_MSN 104, 24
//: ATOMIC_ORIGINAL
#define ATOMIC_ORIGINAL 128, 64
//: AETH_CODE
#define AETH_CODE 99, 5
//: AETH_RNR_TIMER
#define AETH_RNR_TIMER 99, 5
//: packet packet_length header_length

/* The last packet from the device. Its length is 0 if none came, and -1 at the end of a stream. */
static uint8_t packet[0x10100];
static int packet_length, header_length;
//: field

static uint64_t field(int first, int bits) {
  uint64_t value = 0;
  for (int i = first; i < first + bits; i++) value = value << 1 | (packet[i / 8] >> (7 - i % 8) & 1);
  return value;
}
//: IS_NOTHING
#define IS_NOTHING (packet_length == 0)
//: IS_THE_END_OF_THE_STREAM
#define IS_THE_END_OF_THE_STREAM (packet_length < 0)
//: IS_MPA_REQUEST
#define IS_MPA_REQUEST (packet_length > 0 && !memcmp(packet, "MPA ID Req Frame", 16))
//: IS_MPA_REPLY
#define IS_MPA_REPLY (packet_length > 0 && !memcmp(packet, "MPA ID Rep Frame", 16))
//: IS_DDP_WRITE
#define IS_DDP_WRITE (packet_length > 0 && field(12, 4) == 0)
//: IS_DDP_READ_REQUEST
#define IS_DDP_READ_REQUEST (packet_length > 0 && field(12, 4) == 1)
//: IS_DDP_READ_RESPONSE
#define IS_DDP_READ_RESPONSE (packet_length > 0 && field(12, 4) == 2)
//: IS_DDP_SEND
#define IS_DDP_SEND (packet_length > 0 && field(12, 4) == 3)
//: IS_DDP_SEND_WITH_INVALIDATE
#define IS_DDP_SEND_WITH_INVALIDATE (packet_length > 0 && field(12, 4) == 4)
//: IS_DDP_SEND_WITH_SE
#define IS_DDP_SEND_WITH_SE (packet_length > 0 && field(12, 4) == 5)
//: IS_DDP_SEND_WITH_SE_AND_INVALIDATE
#define IS_DDP_SEND_WITH_SE_AND_INVALIDATE (packet_length > 0 && field(12, 4) == 6)
//: IS_DDP_TERMINATE
#define IS_DDP_TERMINATE (packet_length > 0 && field(12, 4) == 7)
//: IS_ROCE_SEND_FIRST
#define IS_ROCE_SEND_FIRST (packet_length > 0 && field(3, 5) == 0x00)
//: IS_ROCE_SEND_MIDDLE
#define IS_ROCE_SEND_MIDDLE (packet_length > 0 && field(3, 5) == 0x01)
//: IS_ROCE_SEND_LAST
#define IS_ROCE_SEND_LAST (packet_length > 0 && field(3, 5) == 0x02)
//: IS_ROCE_SEND_ONLY
#define IS_ROCE_SEND_ONLY (packet_length > 0 && field(3, 5) == 0x04)
//: IS_ROCE_WRITE_FIRST
#define IS_ROCE_WRITE_FIRST (packet_length > 0 && field(3, 5) == 0x06)
//: IS_ROCE_WRITE_MIDDLE
#define IS_ROCE_WRITE_MIDDLE (packet_length > 0 && field(3, 5) == 0x07)
//: IS_ROCE_WRITE_LAST
#define IS_ROCE_WRITE_LAST (packet_length > 0 && field(3, 5) == 0x08)
//: IS_ROCE_WRITE_ONLY
#define IS_ROCE_WRITE_ONLY (packet_length > 0 && field(3, 5) == 0x0a)
//: IS_ROCE_READ_REQUEST
#define IS_ROCE_READ_REQUEST (packet_length > 0 && field(3, 5) == 0x0c)
//: IS_ROCE_READ_RESPONSE_FIRST
#define IS_ROCE_READ_RESPONSE_FIRST (packet_length > 0 && field(3, 5) == 0x0d)
//: IS_ROCE_READ_RESPONSE_MIDDLE
#define IS_ROCE_READ_RESPONSE_MIDDLE (packet_length > 0 && field(3, 5) == 0x0e)
//: IS_ROCE_READ_RESPONSE_LAST
#define IS_ROCE_READ_RESPONSE_LAST (packet_length > 0 && field(3, 5) == 0x0f)
//: IS_ROCE_READ_RESPONSE_ONLY
#define IS_ROCE_READ_RESPONSE_ONLY (packet_length > 0 && field(3, 5) == 0x10)
//: IS_ROCE_ATOMIC_ACK
#define IS_ROCE_ATOMIC_ACK (packet_length > 0 && field(3, 5) == 0x12)
//: IS_ROCE_COMPARE_AND_SWAP
#define IS_ROCE_COMPARE_AND_SWAP (packet_length > 0 && field(3, 5) == 0x13)
//: IS_ROCE_FETCH_AND_ADD
#define IS_ROCE_FETCH_AND_ADD (packet_length > 0 && field(3, 5) == 0x14)
//: IS_ROCE_ACK
#define IS_ROCE_ACK (packet_length > 0 && field(3, 5) == 0x11 && field(96, 3) == 0)
//: IS_ROCE_RNR_NAK
#define IS_ROCE_RNR_NAK (packet_length > 0 && field(3, 5) == 0x11 && field(96, 3) == 1)
//: IS_ROCE_NAK
#define IS_ROCE_NAK (packet_length > 0 && field(3, 5) == 0x11 && field(96, 3) == 3)
//: packet_text

static const char *packet_text(void) {
  static char text[200];
  if (packet_length <= 0) return packet_length ? "the end of the stream" : "nothing";
  char *end = text + sprintf(text, "%d bytes:", packet_length);
  for (int i = 0; i < packet_length && i < 28; i++) end += sprintf(end, " %02x", packet[i]);
  return text;
}
//: out BUILD

/* Begins the script's next packet in `out`, from fields. All else is zero. */
static uint8_t out[0x10100];
struct setting { int first, bits; uint64_t value; };
#define BUILD(...) build((struct setting[]){__VA_ARGS__, {0, 0, 0}})
static void build(const struct setting *it) {
  for (memset(out, 0, sizeof out); it->bits; it++)
    for (int i = 0, bit = it->first; i < it->bits; i++, bit++)
      out[bit / 8] |= (it->value >> (it->bits - 1 - i) & 1) << (7 - bit % 8);
}
//: put_crc

/* Appends the CRC with this reflected polynomial. */
static void put_crc(uint8_t *bytes, size_t length, uint32_t polynomial) {
  uint32_t crc = ~0U;
  for (size_t i = 0; i < 8 * length; i++)
    crc = crc >> 1 ^ ((crc ^ bytes[i / 8] >> i % 8) & 1) * polynomial;
  for (int i = 0; i < 4; i++) bytes[length + i] = ~crc >> 8 * i;
}
//: tcp_socket

static int tcp_socket(const struct sockaddr *address, int mss) {
  int fd = socket(address->sa_family, SOCK_STREAM, 0), on = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (mss) setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &mss, sizeof mss);
  return fd;
}
//: stream queued send_queued

/* Sends the first `length` of the bytes that are queued. */
static uint8_t stream[0x40000];
static size_t queued;
static void send_queued(int fd, size_t length) {
  send(fd, stream, length, MSG_NOSIGNAL | MSG_EOR);
  memmove(stream, stream + length, queued -= length);
}
//: queue_frame

static void queue_frame(size_t length) {
  memcpy(stream + queued, out, length);
  queued += length;
}
//: queue_fpdu

/* Queues `out` as an FPDU: its length, the DDP segment, a pad, and the CRC32c. */
static void queue_fpdu(size_t length) {
  uint8_t *fpdu = stream + queued;
  size_t padded = (2 + length + 3) & ~3;
  fpdu[0] = length >> 8, fpdu[1] = length;
  memcpy(fpdu + 2, out, padded - 2);
  put_crc(fpdu, padded, 0x82f63b78);
  queued += padded + 4;
}
//: next_frame

/* Reads an MPA Request or Reply into `packet`. */
static int next_frame(int fd, int ms) {
  if (!readable(fd, ms)) return packet_length = 0;
  if (recv(fd, packet, 20, MSG_WAITALL) != 20) return packet_length = -1;
  int more = packet[18] << 8 | packet[19];
  if (more) recv(fd, packet + 20, more, MSG_WAITALL);
  header_length = packet[16] & 0x10 && packet[17] > 1 ? 24 : 20;
  return packet_length = 20 + more;
}
//: next_fpdu fpdu

/* Reads an FPDU into `fpdu`, and its DDP segment into `packet`. */
static uint8_t fpdu[0x10100];
static int next_fpdu(int fd, int ms) {
  if (!readable(fd, ms)) return packet_length = 0;
  if (recv(fd, fpdu, 2, MSG_WAITALL) != 2) return packet_length = -1;
  int length = fpdu[0] << 8 | fpdu[1], rest = ((2 + length + 3) & ~3) + 2;
  if (recv(fd, fpdu + 2, rest, MSG_WAITALL) != rest) return packet_length = -1;
  memcpy(packet, fpdu + 2, length);
  header_length = packet[0] & 0x80 ? 14 : 18;
  return packet_length = length;
}
//: crc_is_right

static int crc_is_right(void) {
  uint8_t carried[4];
  size_t padded = (2 + packet_length + 3) & ~3;
  memcpy(carried, fpdu + padded, 4);
  put_crc(fpdu, padded, 0x82f63b78);
  return !memcmp(carried, fpdu + padded, 4);
}
//: SCRIPT_QP path_to_script open_script script_link script_sockets ip_header

/* The device must be on one end of a veth pair, and the script takes the other. Its address is the
   device's with bit 7 flipped, which it announces by ARP. A packet socket needs CAP_NET_RAW. */
enum { SCRIPT_QP = 0x810000 };
static struct ibv_ah_attr path_to_script;
static struct sockaddr_ll script_link = {.sll_family = AF_PACKET, .sll_halen = 6,
                                         .sll_addr = {255, 255, 255, 255, 255, 255}};
static int script_sockets[2]; /* one for the device's requests, and one for its responses */
static uint8_t ip_header[28] = {0x45, [6] = 0x40, [8] = 64, 17, [20] = 0xc0, 0, 0x12, 0xb7};

static int other_end(int interface) {
  char name[IF_NAMESIZE], path[64];
  snprintf(path, sizeof path, "/sys/class/net/%s/iflink", NEED(if_indextoname(interface, name)));
  NEED(fscanf(NEED(fopen(path, "r")), "%d", &interface) == 1);
  return interface;
}

static void open_script(void) {
  struct ibv_gid_entry own;
  path_to_script = path_to_self();
  NEED(!ibv_query_gid_ex(context, port_number, path_to_script.grh.sgid_index, &own, 0));
  int device_end = own.ndev_ifindex, script_end = script_link.sll_ifindex = other_end(device_end);
  NEED(script_end != device_end && other_end(script_end) == device_end);
  path_to_script.grh.dgid.raw[15] ^= 0x80;
  memcpy(ip_header + 12, path_to_script.grh.dgid.raw + 12, 4);
  memcpy(ip_header + 16, own.gid.raw + 12, 4);
  uint8_t arp[28] = {0, 1, 8, 0, 6, 4, 0, 1, 2, 0, 0, 0, 0, 0x99};
  memcpy(arp + 14, ip_header + 12, 4);
  memcpy(arp + 24, ip_header + 16, 4);
  script_link.sll_protocol = htons(ETH_P_ARP);
  for (int i = 0; i < 2; i++) NEED((script_sockets[i] = socket(AF_PACKET, SOCK_DGRAM, 0)) >= 0);
  NEED(sendto(script_sockets[0], arp, 28, 0, (void *)&script_link, sizeof script_link) > 0);
  script_link.sll_protocol = htons(ETH_P_IP);
  for (int i = 0; i < 2; i++) NEED(!bind(script_sockets[i], (void *)&script_link, sizeof script_link));
  usleep(20000);
}
//: send_roce

/* Sends `out` in IPv4 and UDP, with the ICRC. That counts the fields which may change as ones. */
static void send_roce(int length) {
  static uint8_t covered[8 + 28 + sizeof out];
  uint8_t *ip = covered + 8;
  uint32_t sum = 0;
  ip_header[2] = (length + 32) >> 8, ip_header[3] = length + 32;
  ip_header[24] = (length + 12) >> 8, ip_header[25] = length + 12;
  memset(covered, 0xff, 8);
  memcpy(memcpy(ip, ip_header, 28) + 28, out, length);
  ip[1] = ip[8] = ip[10] = ip[11] = ip[26] = ip[27] = ip[28 + 4] = 0xff;
  put_crc(covered, 8 + 28 + length, 0xedb88320);
  memcpy(memcpy(ip, ip_header, 28) + 28, out, length);
  for (int i = 0; i < 20; i += 2) sum += ip[i] << 8 | ip[i + 1];
  sum = ~(sum + (sum >> 16)), ip[10] = sum >> 8, ip[11] = sum;
  NEED(sendto(script_sockets[0], ip, length + 32, 0, (void *)&script_link, sizeof script_link) > 0);
}
//: REQUEST RESPONSE next_roce

/* Reads the device's next request or response into `packet`, from the BTH to before the pad. */
enum { REQUEST, RESPONSE };
static int next_roce(int wanted, int ms) {
  uint8_t ip[9000];
  while (readable(script_sockets[wanted], ms)) {
    int length = recv(script_sockets[wanted], ip, sizeof ip, 0) - 32, operation = ip[28] & 0x1f;
    if (length < 12 || memcmp(ip + 16, ip_header + 12, 4) || memcmp(ip + 22, ip_header + 22, 2) ||
        (operation >= 0x0d && operation <= 0x12) != wanted) continue;
    memcpy(packet, ip + 28, length);
    header_length = wanted == RESPONSE && operation != 0x0e ? 16 : 12;
    return packet_length = length - (packet[1] >> 4 & 3);
  }
  return packet_length = 0;
}
//: end_of_the_parts
