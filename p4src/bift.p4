/* The Bit Index Forwarding Table: from a bitstring to a set of ports, in one pass.
 *
 * One entry holds a whole table, and hands each copy what it needs in metadata. So a packet that
 * waits in a queue during an update still sees one table, and no bit can leave by two ports.
 *
 * The table is stored sideways. Plane k has the bits whose port number, less one, has bit k set.
 * Six planes thus hold the F-BMs of 64 ports, and ports.p4 recovers one F-BM from them.
 *
 * A switch's ports are dealt into at most 11 blocks, and there is a multicast group for each set of
 * blocks. Up to 11 ports a block is one port. Beyond, egress discards copies left with no bit.
 */

// Whether the bitstring has a bit in `mask`, as bit `place` of a number.
#define MEETS(mask, place) (hdr.bier.bits & (mask) != 0 ? 16w1 << place : 16w0)
#define PLANES_MET(not) ( \
    MEETS(not meta.plane0, 0) | MEETS(not meta.plane1, 1) | MEETS(not meta.plane2, 2) | \
    MEETS(not meta.plane3, 3) | MEETS(not meta.plane4, 4) | MEETS(not meta.plane5, 5))
#define ONE_PORT (PLANES_MET() & PLANES_MET(~) == 0)

control Bift(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    // RFC 8279 section 6.7.2: entropy % variants picks one of several single-path tables. P4 cannot
    // divide, so `reciprocal` is 2^32 / variants, rounded up, which is exact for 20 bits.
    @name(".spread") action spread(bit<20> variants, bit<64> reciprocal) {
        hdr.scratch.variant = hdr.bier.entropy
            - (bit<20>) ((bit<64>) hdr.bier.entropy * reciprocal >> 32) * variants;
    }

    @name(".unknown_bift") action unknown_bift() {
        DROP(UNKNOWN_BIFT);
    }

    @name(".sub_domains") table sub_domains {
        key = { hdr.bier.sub_domain : exact @name("sub_domain"); }
        actions = { spread; @defaultonly unknown_bift; }
        const default_action = unknown_bift;
        size = 256;
    }

    // `routed` bits leave by some port. In BIER-TE a copy has those of its own bits that are
    // `kept`, the DoNotClear adjacencies, and those of other routers, which are `carried`
    // (RFC 9262 section 4.4).
    @name(".replicate") action replicate(
        bits_t routed, bits_t kept, bits_t carried,
        bits_t plane0, bits_t plane1, bits_t plane2, bits_t plane3, bits_t plane4, bits_t plane5,
        bits_t block0, bits_t block1, bits_t block2, bits_t block3, bits_t block4, bits_t block5,
        bits_t block6, bits_t block7, bits_t block8, bits_t block9, bits_t block10) {
        meta.kept = kept;
        meta.carried = hdr.bier.bits & carried;
        meta.plane0 = plane0;
        meta.plane1 = plane1;
        meta.plane2 = plane2;
        meta.plane3 = plane3;
        meta.plane4 = plane4;
        meta.plane5 = plane5;
        hdr.bier.bits = hdr.bier.bits & routed;
        hdr.bier.ttl = hdr.bier.ttl - 1;
        std.mcast_grp =
            MEETS(block0, 0) | MEETS(block1, 1) | MEETS(block2, 2) | MEETS(block3, 3) |
            MEETS(block4, 4) | MEETS(block5, 5) | MEETS(block6, 6) | MEETS(block7, 7) |
            MEETS(block8, 8) | MEETS(block9, 9) | MEETS(block10, 10);
    }

    @name(".bift") table bift {
        key = {
            hdr.bier.sub_domain : exact @name("sub_domain");
            hdr.scratch.si      : exact @name("si");
            hdr.scratch.variant : exact @name("variant");
        }
        actions = { replicate; @defaultonly unknown_bift; }
        const default_action = unknown_bift;
        size = 2048;
    }

    apply {
        sub_domains.apply();
        bift.apply();
    }
}

// If all bits agree on the port, the packet itself goes and no copy is made.
control Shortcut(in headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.mcast_grp & (std.mcast_grp - 1) == 0) {
            if (std.mcast_grp == 0) {
                DROP(NO_RECEIVER);
            } else if (ONE_PORT) {
                std.egress_spec = (port_t) PLANES_MET() + 1;
                std.mcast_grp = 0;
            }
        }
    }
}
