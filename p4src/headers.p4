/* Every header and the metadata. The Scapy layers in bierlab.wire describe the same bytes. */

typedef bit<9>   port_t;
typedef bit<48>  mac_t;
typedef bit<16>  bfr_id_t;
typedef bit<256> bits_t;

const bit<16> ETHERTYPE_IPV4   = 0x0800;
const bit<16> ETHERTYPE_ARP    = 0x0806;
const bit<16> ETHERTYPE_TUNNEL = 0x88B5;  // IEEE 802's first experimental type
const bit<16> ETHERTYPE_BIER   = 0xAB37;

const bit<4> LENGTH_64  = 1;
const bit<4> LENGTH_128 = 2;
const bit<4> LENGTH_256 = 3;

const bit<6>  BIER_PROTO_IPV4 = 4;
const bit<8>  IP_PROTO_UDP    = 17;
const bit<16> MULTIWRITE_PORT = 0xAB37;

// Hosts have BFR-ids below this one. A switch that adds BIER to a packet signs with one above.
const bfr_id_t FIRST_SWITCH_ID = 0x8000;

#define MAX_TARGETS 16

header ethernet_t {
    mac_t   dst;
    mac_t   src;
    bit<16> ethertype;
}

header arp_t {
    bit<48> formats;
    bit<16> op;
    mac_t   sender_mac;
    bit<32> sender_ip;
    mac_t   target_mac;
    bit<32> target_ip;
}

// A way round a failed link: the ports still to take, a byte each, the next one lowest.
header tunnel_t {
    bit<128> route;
}

// RFC 8296 section 2, up to the bitstring. The first three fields are the BIFT-id.
header bier_t {
    bit<4>   length;
    bit<8>   sub_domain;
    bit<8>   si;
    bit<4>   tc_s;
    bit<8>   ttl;
    bit<4>   nibble;
    bit<4>   version;
    bit<4>   bsl;
    bit<20>  entropy;
    bit<10>  oam_rsv_dscp;
    bit<6>   proto;
    bfr_id_t bfir_id;
}

header bits64_t  { bit<64>  value; }
header bits128_t { bit<128> value; }
header bits256_t { bits_t   value; }

header ipv4_t {
    bit<8>  version_ihl;
    bit<8>  tos;
    bit<16> total_length;
    bit<16> id;
    bit<16> fragment;
    bit<8>  ttl;
    bit<8>  protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

header udp_t {
    bit<16> src_port;
    bit<16> dst_port;
    bit<16> length;
    bit<16> checksum;
}

header multiwrite_t {
    bit<8>  kind;
    bit<8>  flags;
    bit<16> count;
    bit<16> op;
    bit<16> step;
    bit<32> seq;
    bit<32> floor;
    bit<32> stamp;
    bit<32> address;
    bits_t  receivers;
}

header target_t {
    bfr_id_t bfr_id;
    bit<32>  address;
}

struct headers_t {
    ethernet_t            ethernet;
    arp_t                 arp;
    tunnel_t              tunnel;
    bier_t                bier;
    bits64_t              bits64;
    bits128_t             bits128;
    bits256_t             bits;  // between Admit and Narrow, it holds the shorter strings too
    ipv4_t                ipv4;
    udp_t                 udp;
    multiwrite_t          multiwrite;
    target_t[MAX_TARGETS] targets;
}

const bit<8> PRESERVED = 1;  // the metadata that outlives a clone or a recirculation

struct metadata_t {
    // Which BIFT applies. The SI counts sets of 256 bits, whatever the packet's length.
    bit<8>  si;
    bit<20> variant;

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
