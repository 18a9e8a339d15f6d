// A case's last words: where it was when it crashed or ran out of time.
#pragma once

namespace conform::detail {

// Comes first. Forks inherit it, so a server does it once for all its cases.
void prepare_crash_report();

// On a fatal signal or at the deadline, this process writes `frame` records and dies by that
// signal, leaving no core dump. Its forked children write nothing.
void start_crash_report(int record_fd);

}  // namespace conform::detail
