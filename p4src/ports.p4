/* Egress: each copy keeps the bits that leave by its port, and is finished for what is there. */

// `flipK` is all ones if bit k of the port's number, less one, is clear, and zero otherwise.
#define FLIPS bits_t flip0, bits_t flip1, bits_t flip2, bits_t flip3, bits_t flip4, bits_t flip5
#define MASK_COPY hdr.bier.bits = hdr.bier.bits \
    & (meta.plane0 ^ flip0) & (meta.plane1 ^ flip1) & (meta.plane2 ^ flip2) \
    & (meta.plane3 ^ flip3) & (meta.plane4 ^ flip4) & (meta.plane5 ^ flip5)

control Ports(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    @name(".to_switch") action to_switch(FLIPS) {
        MASK_COPY;
    }

    @name(".to_host") action to_host(bfr_id_t bfr_id, FLIPS) {
        MASK_COPY;
        meta.receiver = bfr_id;
    }

    // The link is down. Egress cannot change the port, so the wrapped copy goes round to Relay.
    @name(".to_tunnel") action to_tunnel(bit<128> route, FLIPS) {
        MASK_COPY;
        hdr.tunnel = {route};
        hdr.ethernet.ethertype = ETHERTYPE_TUNNEL;
        recirculate_preserving_field_list(PRESERVED);
    }

    @name(".unused") action unused() {
        hdr.bier.bits = 0;
    }

    @name(".ports") table ports {
        key = { std.egress_port : exact @name("port"); }
        actions = { to_switch; to_host; to_tunnel; @defaultonly unused; }
        const default_action = unused;
        size = 64;
    }

    apply {
        ports.apply();
    }
}

control Finish(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (hdr.bier.bits == 0) {
            mark_to_drop(std);  // another port of the block was meant, so nothing is lost
            exit;
        } else if (meta.receiver == 0) {
            // RFC 8296 section 2.1.1.2: a packet that came with TTL 1 is only delivered locally.
            if (hdr.bier.ttl == 0) {
                DROP(TTL_EXPIRED);
            } else if (hdr.bier.sub_domain == SUB_DOMAIN_TE) {
                hdr.bier.bits = hdr.bier.bits & meta.kept | meta.carried;
            }
            Narrow.apply(hdr);
        } else if (hdr.bier.bfir_id >= FIRST_SWITCH_ID && PROTO(hdr.bier) == BIER_PROTO_IPV4) {
            Dispose.apply(hdr, meta, std);
        } else {
            Narrow.apply(hdr);
        }
    }
}
