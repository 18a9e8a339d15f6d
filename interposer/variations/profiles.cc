// Variations together, as on one kind of device. A later member wraps an earlier one.
// What one of the lab's real drivers does anyway needs no variation.
#include "interposer.h"

#define LIKE_HARDWARE                                                                 \
  "queues_are_rounded_far_up send_slots_are_held_until_polled completions_come_late " \
  "events_come_late written_data_shows_late refusals_give_other_errors "              \
  "success_leaves_errno_set outputs_hold_garbage_after_a_failure "                    \
  "undefined_completion_fields_hold_garbage "

PROFILE(unforgiving_roce, "rxe0: " LIKE_HARDWARE "the_gid_table_has_holes",
        "A RoCE adapter that leaves garbage wherever it may, and forgives nothing");

PROFILE(small_and_slow,
        "rxe0: small_limits early_posts_are_accepted receives_complete_late "
        "gids_are_listed_out_of_order",
        "A small, slow adapter that does not check a QP's state when work is posted");

PROFILE(like_an_iwarp_nic,
        "siw0: " LIKE_HARDWARE
        "a_read_sink_needs_remote_write posts_in_the_error_state_are_refused "
        "local_errors_have_another_status private_data_is_padded",
        "An iWARP adapter that holds to the letter of its verbs");

PROFILE(without_rdma, "rxe0: no_rc no_uc no_atomics no_windows no_remote_access",
        "A device with datagrams only, whose regions can have no remote rights");

PROFILE(bare_roce,
        "rxe0: no_uc no_ud no_multicast no_srq no_atomics no_windows no_wr_api no_extended_cq "
        "no_cq_resize no_inline_data posts_in_the_error_state_are_refused private_data_is_exact",
        "A RoCE adapter with RC and nothing optional");

PROFILE(like_mana, "rxe0: no_uc no_ud no_multicast no_srq no_wr_api no_cq_resize no_query_qp",
        "A RoCE adapter with RC only, whose QPs cannot be queried");
