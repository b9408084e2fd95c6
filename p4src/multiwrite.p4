/* The last switch turns a MultiWrite with an address for each receiver into a plain write. */

const bit<16> TARGET_BYTES = 6;

control Resolve(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
#define TRY(i) \
    if (hdr.targets[i].isValid() && hdr.targets[i].bfr_id == meta.receiver) { \
        hdr.multiwrite.address = hdr.targets[i].address; \
    } else

    apply {
        TRY(0) TRY(1) TRY(2)  TRY(3)  TRY(4)  TRY(5)  TRY(6)  TRY(7)
        TRY(8) TRY(9) TRY(10) TRY(11) TRY(12) TRY(13) TRY(14) TRY(15) {
            DROP(NO_TARGET);
        }
        hdr.targets.pop_front(MAX_TARGETS);
        hdr.ipv4.total_length = hdr.ipv4.total_length - hdr.multiwrite.count * TARGET_BYTES;
        hdr.udp.length = hdr.udp.length - hdr.multiwrite.count * TARGET_BYTES;
        hdr.udp.checksum = 0;  // RFC 768: none was computed
        hdr.multiwrite.count = 0;
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control InnerChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(
            hdr.multiwrite.isValid(),
            {hdr.ipv4.version_ihl, hdr.ipv4.tos, hdr.ipv4.total_length, hdr.ipv4.id,
             hdr.ipv4.fragment, hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.src, hdr.ipv4.dst},
            hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}
