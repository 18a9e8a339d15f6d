// Linked into each scenario of a build with CONFORM_SANITIZE. In libconform.so these would lose to
// the sanitizers' own definitions, which are loaded first.

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers' names

// Aborting makes a report the case's `crash`, with a backtrace.
extern "C" const char* __asan_default_options() {
  return "abort_on_error=1"
         ":detect_stack_use_after_return=1"  // A case's thread can outlive its frame.
         ":allocator_may_return_null=1"      // Cases ask providers for absurd sizes.
         ":detect_leaks=0"                   // A case ends in _exit, which skips that check.
         ":quarantine_size_mb=64";           // A lab guest has 1 GB.
}

extern "C" const char* __ubsan_default_options() { return "abort_on_error=1"; }

// NOLINTEND(bugprone-reserved-identifier)
