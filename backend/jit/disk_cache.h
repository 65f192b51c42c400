// Caches bytes on disk. An entry's key is the digest of everything that it depends on, so no entry can go stale.
//
// Entries are machine code, so only a directory that nobody else can write is used. Nothing here fails: an entry that
// cannot be read whole is absent, and one that cannot be written is dropped. Any number of processes may share a cache.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace suture {

using Digest = std::array<uint8_t, 32>;

// Hashes `text` together with the identity of this build of suture and of LLVM.
Digest DigestOf(std::string_view text);

// EncodeEntry and DecodeEntry convert between a payload and the contents of its file. Decoding returns nullopt if the
// contents are damaged or belong to another key.
std::string EncodeEntry(const Digest& key, std::string_view payload);
std::optional<std::string_view> DecodeEntry(const Digest& key, std::string_view contents);

class DiskCache {
 public:
  // Makes the directory if need be. With a `capacity` of 0, nothing is loaded or stored.
  DiskCache(std::string directory, int64_t capacity);
  // Opens the cache that SUTURE_CACHE_DIR and SUTURE_CACHE_MB describe at the time of the call.
  static DiskCache FromEnvironment();
  ~DiskCache();
  DiskCache(const DiskCache&) = delete;
  DiskCache& operator=(const DiskCache&) = delete;

  const std::string& directory() const { return directory_; }
  int64_t capacity() const { return capacity_; }
  // Says why the directory was refused or a setting ignored. It is empty if all is well.
  const std::string& complaint() const { return complaint_; }

  std::optional<std::string> Load(const Digest& key) const;
  void Store(const Digest& key, std::string_view payload) const;

  struct Usage {
    int64_t entries = 0;
    int64_t bytes = 0;
  };
  // Evicts the least recently used entries until at most `bytes` are left, and returns the remaining usage. Files that
  // are not the cache's are left alone.
  Usage Trim(int64_t bytes) const;

 private:
  DiskCache(std::string directory, int64_t capacity, std::string complaint);

  std::string directory_;
  int64_t capacity_;
  std::string complaint_;
  int descriptor_ = -1;  // The checked directory stays open, in case its path later leads somewhere else.
};

}  // namespace suture
