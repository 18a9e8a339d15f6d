// What every reproducer begins with. In each file of this folder, a "//:" line begins a part and
// lists the names that the part provides. A reproducer gets only the parts whose names it uses.
// A part may use only those before it. All is laid out as C, for the reproducer's reader.
// clang-format off

//: htons htonl inet_pton
#include <arpa/inet.h>
//: errno
#include <errno.h>
//: open fcntl O_CREAT O_NONBLOCK F_GETFD F_SETFD F_GETFL F_SETFL
#include <fcntl.h>
//: getifaddrs
#include <ifaddrs.h>
//: context
#include <infiniband/verbs.h>
//: PRIx64
#include <inttypes.h>
//: ETH_P_IP
#include <linux/if_ether.h>
//: sockaddr_ll
#include <linux/if_packet.h>
//: IFF_LOOPBACK if_indextoname
#include <net/if.h>
//: getaddrinfo getnameinfo
#include <netdb.h>
//: TCP_NODELAY TCP_MAXSEG TCP_KEEPIDLE
#include <netinet/tcp.h>
//: poll pollfd
#include <poll.h>
//: pthread_create
#include <pthread.h>
//: rdma_cm_id rdma_create_event_channel rdma_get_devices rdma_getaddrinfo
#include <rdma/rdma_cma.h>
//: rdma_create_srq rdma_create_srq_ex
#include <rdma/rdma_verbs.h>
//: rsocket rbind rlisten raccept rconnect rshutdown rclose rfcntl rsetsockopt rgetsockopt rgetsockname rgetpeername rpoll rsend rsendto rwrite rrecv rrecvfrom rread riomap riounmap riowrite
#include <rdma/rsocket.h>
//: signal
#include <signal.h>
//: va_list
#include <stdarg.h>
//: printf
#include <stdio.h>
//: exit atoi
#include <stdlib.h>
//: strcmp memcpy memset
#include <string.h>
//: mmap memfd_create PROT_WRITE
#include <sys/mman.h>
//: wait
#include <sys/wait.h>
//: clock_gettime
#include <time.h>
//: usleep sleep alarm fork read write close ftruncate
#include <unistd.h>
//: fail

__attribute__((noreturn, format(printf, 2, 3)))
static void fail(const char *rule, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("FAILED: %s: ", rule);
  vprintf(format, arguments);
  va_end(arguments);
  printf("\n");
  exit(strcmp(rule, "set-up") == 0 ? 2 : 1);
}
//: end_of_the_parts
