// The reader takes only what the writer has written, for the same key and undamaged.
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "backend/jit/disk_cache.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const suture::Digest key = {1};
  if (const auto payload = suture::DecodeEntry(key, bytes); payload && suture::EncodeEntry(key, *payload) != bytes)
    std::abort();

  std::string entry = suture::EncodeEntry(key, bytes);
  if (suture::DecodeEntry(key, entry) != bytes || suture::DecodeEntry({2}, entry)) std::abort();
  if (size < 3) return 0;
  const size_t place = (data[0] * size_t{256} + data[1]) % entry.size();
  if (suture::DecodeEntry(key, std::string_view(entry).substr(0, place))) std::abort();
  entry[place] = static_cast<char>(entry[place] ^ (data[2] | 1));
  if (suture::DecodeEntry(key, entry)) std::abort();
  return 0;
}
