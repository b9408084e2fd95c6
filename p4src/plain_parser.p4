/* What plain.p4 knows of a packet, and how it gets from bytes to headers and back. */

// What only the parser and ingress need. It is never emitted, and costs the copies nothing.
header scratch_t {
    bit<4>   length;
    bit<160> ipv4;
    bit<32>  ip_dst;

    // Which BIFT applies. The SI counts sets of 256 bits, whatever the packet's length.
    bit<8>   si;
    bit<20>  variant;
}

struct headers_t {
    ethernet_t ethernet;
    tunnel_t   tunnel;
    bier_t     bier;  // between Admit and Narrow, it stands in for a shorter header too
    bier128_t  bier128;
    bier64_t   bier64;
    scratch_t  scratch;
}

struct metadata_t {
    // The BIFT, handed from ingress to each copy: see bift.p4.
    bits_t plane0;
    bits_t plane1;
    bits_t plane2;
    bits_t plane3;
    bits_t plane4;
    bits_t plane5;
    bits_t kept;
    bits_t carried;

    // The host that this copy goes to.
    bfr_id_t receiver;

    // Where an IPv4 packet came in, and the SI that this pass serves.
    @field_list(PRESERVED) port_t entry_port;
    @field_list(PRESERVED) bit<8> group_si;
}

parser PlainParser(packet_in packet, out headers_t hdr, inout metadata_t meta,
                   inout standard_metadata_t std) {
    state start {
        hdr.scratch.setValid();
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ethertype) {
            ETHERTYPE_BIER:   bier;
            ETHERTYPE_IPV4:   ipv4;
            ETHERTYPE_TUNNEL: tunnel;
            default:          accept;
        }
    }

    state ipv4 {
        hdr.scratch.ipv4 = packet.lookahead<bit<160>>();
        transition accept;
    }

    state tunnel {
        packet.extract(hdr.tunnel);
        transition accept;
    }

    // RFC 8296 section 2.1.2: the length comes from the BIFT-id, never from the BSL field.
    state bier {
        hdr.scratch.length = packet.lookahead<bit<4>>();
        transition select(hdr.scratch.length) {
            LENGTH_256: bier256;
            LENGTH_128: bier128;
            LENGTH_64:  bier64;
            default:    accept;
        }
    }

    state bier256 { packet.extract(hdr.bier);    transition accept; }
    state bier128 { packet.extract(hdr.bier128); transition accept; }
    state bier64  { packet.extract(hdr.bier64);  transition accept; }
}

control PlainDeparser(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr.ethernet);
        packet.emit(hdr.tunnel);
        packet.emit(hdr.bier);
        packet.emit(hdr.bier128);
        packet.emit(hdr.bier64);
    }
}
