/* Sparse groups: the 256 bits as 16 lanes, each a BFR-id from any SI, or 0.
 *
 * A table can be applied only once a pass, so the packet is resubmitted to look up each id in the
 * ordinary BIFT. Each id's port is noted in its lane of `list_ports`, and the last pass replicates.
 * A copy keeps the ids whose port is its own. A host gets an ordinary bitstring with its own bit.
 * `meta.kept`, which only BIER-TE needs otherwise, takes the list to egress.
 */

const bits_t LANE_ONES = ~256w0 / 0xFFFF;
const bits_t LANE_TOPS = LANE_ONES << 15;

// p4c pastes one statement's value into the next, so each of these is kept to one short step.
#define EVERY_LANE(value) ((bits_t) (value) * LANE_ONES)
// The top bit of each lane that is zero. No sum carries into the next lane.
#define ZERO_TOPS(x) (~((((x) & ~LANE_TOPS) + ~LANE_TOPS) | (x)) & LANE_TOPS)
#define WHOLE_LANES(tops) (((tops) >> 15) * 0xFFFF)

// Before the BIFT: put the bit of one id that has no port yet in place of the list.
control NextId(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
#define SKIP(width) \
    if ((bit<width>) hdr.bier.bits == 0) { hdr.bier.bits = hdr.bier.bits >> width; }

    apply {
        hdr.scratch.ids = hdr.bier.bits;
        hdr.bier.bits = hdr.bier.bits & WHOLE_LANES(ZERO_TOPS(meta.list_ports));
        SKIP(128) SKIP(64) SKIP(32) SKIP(16)
        hdr.scratch.lanes = ZERO_TOPS(EVERY_LANE((bfr_id_t) hdr.bier.bits) ^ hdr.scratch.ids);
        // More than one lane matches if an id is there twice, or if there is none.
        if (hdr.scratch.lanes & (hdr.scratch.lanes - 1) != 0
            || hdr.bier.si != 0 || hdr.bier.sub_domain == SUB_DOMAIN_TE) {
            DROP(BAD_LIST);
        }
        hdr.scratch.si = SI_OF((bfr_id_t) hdr.bier.bits - 1);
        hdr.bier.bits = BIT_OF((bfr_id_t) hdr.bier.bits - 1);
    }
}

// After the BIFT: note that id's port, and go round again or replicate.
control NotePort(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.mcast_grp == 0) {
            meta.list_ports = meta.list_ports | hdr.scratch.lanes;  // a number that no port has
        } else {
            meta.list_ports = meta.list_ports
                | (hdr.scratch.lanes >> 15) * (bits_t) (PLANES_MET() + 1);
            meta.list_blocks = meta.list_blocks | std.mcast_grp;
        }
        if (ZERO_TOPS(meta.list_ports) & ~ZERO_TOPS(hdr.scratch.ids) != 0) {
            resubmit_preserving_field_list(PRESERVED);
        } else if (meta.list_blocks == 0) {
            DROP(NO_RECEIVER);
        } else {
            meta.kept = hdr.scratch.ids;
            std.mcast_grp = meta.list_blocks;
        }
    }
}

control MaskIds(inout headers_t hdr, in metadata_t meta, in standard_metadata_t std) {
    apply {
        hdr.bier.bits =
            meta.kept & WHOLE_LANES(ZERO_TOPS(EVERY_LANE(std.egress_port) ^ meta.list_ports));
        if (hdr.bier.bits != 0 && meta.receiver != 0) {
            hdr.bier.length = LENGTH_256;
            hdr.bier.nibble_version_bsl = hdr.bier.nibble_version_bsl[11:4] ++ LENGTH_256;
            hdr.bier.si = SI_OF(meta.receiver - 1);
            hdr.bier.bits = BIT_OF(meta.receiver - 1);
        }
    }
}
