/* Sparse groups: the 256 bits as 16 lanes, each a BFR-id from any SI, or 0.
 *
 * A table can be applied only once a pass, so the packet is resubmitted to look up each id in the
 * ordinary BIFT. Each id's port is noted in its lane of `list_ports`, and the last pass replicates.
 * A copy keeps the ids whose port is its own. A host gets an ordinary bitstring with its own bit.
 * `meta.kept`, which only BIER-TE needs otherwise, takes the list to egress.
 */

const bits_t LANE_TOPS = ~256w0 / 0xFFFF << 15;
const bits_t NO_PORT   = 0xFF;

// The top bit of each lane that is zero. No sum carries into the next lane.
#define ZERO_TOPS(x) (~((((x) & ~LANE_TOPS) + ~LANE_TOPS) | (x)) & LANE_TOPS)
// `lanes` becomes all ones where it was zero, and zero elsewhere.
#define MARK_ZEROS(lanes) lanes = ZERO_TOPS(lanes); lanes = lanes | (lanes - (lanes >> 15))
#define FILL(lanes, value) lanes = (bits_t) (value); lanes = lanes | lanes << 16; \
    lanes = lanes | lanes << 32; lanes = lanes | lanes << 64; lanes = lanes | lanes << 128

// Before the BIFT: put the bit of one id that has no port yet in place of the list.
control NextId(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
#define SKIP(width) \
    if ((bit<width>) hdr.bier.bits == 0) { hdr.bier.bits = hdr.bier.bits >> width; }

    apply {
        hdr.scratch.ids = hdr.bier.bits;
        hdr.scratch.lanes = meta.list_ports;
        MARK_ZEROS(hdr.scratch.lanes);
        hdr.bier.bits = hdr.bier.bits & hdr.scratch.lanes;
        SKIP(128) SKIP(64) SKIP(32) SKIP(16)

        FILL(hdr.scratch.lanes, (bfr_id_t) hdr.bier.bits);
        hdr.scratch.lanes = hdr.scratch.lanes ^ hdr.scratch.ids;
        hdr.scratch.lanes = ZERO_TOPS(hdr.scratch.lanes);
        // More than one lane matches if an id is there twice, or if there is none.
        if (hdr.scratch.lanes & (hdr.scratch.lanes - 1) != 0
            || hdr.bier.si != 0 || hdr.bier.sub_domain == SUB_DOMAIN_TE) {
            DROP(BAD_LIST);
        }
        hdr.scratch.lanes = hdr.scratch.lanes | (hdr.scratch.lanes - (hdr.scratch.lanes >> 15));
        hdr.scratch.si = SI_OF((bfr_id_t) hdr.bier.bits - 1);
        hdr.bier.bits = BIT_OF((bfr_id_t) hdr.bier.bits - 1);
    }
}

// After the BIFT: note that id's port, and go round again or replicate.
control NotePort(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        meta.kept = (bits_t) (PLANES_MET() + 1);
        if (std.mcast_grp == 0) {
            meta.kept = NO_PORT;
        }
        FILL(meta.kept, meta.kept);
        meta.list_ports = meta.list_ports | meta.kept & hdr.scratch.lanes;
        meta.list_blocks = meta.list_blocks | std.mcast_grp;
        meta.kept = hdr.scratch.ids;
        if (ZERO_TOPS(meta.list_ports) & ~ZERO_TOPS(hdr.scratch.ids) != 0) {
            resubmit_preserving_field_list(PRESERVED);
        } else if (meta.list_blocks == 0) {
            DROP(NO_RECEIVER);
        } else {
            std.mcast_grp = meta.list_blocks;
        }
    }
}

control MaskIds(inout headers_t hdr, in metadata_t meta, in standard_metadata_t std) {
    apply {
        FILL(hdr.bier.bits, std.egress_port);
        hdr.bier.bits = hdr.bier.bits ^ meta.list_ports;
        MARK_ZEROS(hdr.bier.bits);
        hdr.bier.bits = hdr.bier.bits & meta.kept;
        if (hdr.bier.bits != 0 && meta.receiver != 0) {
            hdr.bier.length = LENGTH_256;
            hdr.bier.nibble_version_bsl = hdr.bier.nibble_version_bsl[11:4] ++ LENGTH_256;
            hdr.bier.si = SI_OF(meta.receiver - 1);
            hdr.bier.bits = BIT_OF(meta.receiver - 1);
        }
    }
}
