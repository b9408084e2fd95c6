/* Every drop is counted under a reason. The controller reads their names in the P4Info. */

#define REASONS \
    TRUNCATED         = 0,  /* the frame ends inside a header */ \
    UNKNOWN_ETHERTYPE = 1, \
    BAD_VERSION       = 2, \
    BSL_MISMATCH      = 3,  /* the BSL field contradicts the BIFT-id */ \
    UNKNOWN_BIFT      = 4, \
    TTL_EXPIRED       = 5, \
    NO_RECEIVER       = 6,  /* no bit is set that this switch has a route for */ \
    UNKNOWN_GROUP     = 7, \
    UNKNOWN_ADDRESS   = 8, \
    BAD_TARGETS       = 9,  /* a MultiWrite's list is too long or cut short */ \
    NO_TARGET         = 10, /* a MultiWrite's list has no address for this receiver */ \
    BAD_TUNNEL        = 11, \
    BAD_LIST          = 12, /* a list of ids is empty, repeats one, or has an SI */ \
    REPEATED_REPLY    = 13  /* a slot has already counted a host that this reply speaks for */

enum bit<32> Drop { REASONS }

@name(".drops") @reasons(REASONS) counter(32, CounterType.packets_and_bytes) drops;

// Ends the packet's way through this pipeline. As an action it would take `std` by value, and p4c
// would add a copy of the standard metadata to every packet for each place that calls it.
#define DROP(reason) drops.count((bit<32>) Drop.reason); mark_to_drop(std); exit
