// Draws five frames with Direct3D 11 in a window, and prints a hash of each picture.
// With --leak it exits with its device alive, as many games do.

#define COBJMACROS
#define INITGUID
#include <d3d11_1.h>
#include <d3dcompiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 128, FRAMES = 5 };

static const char SHADERS[] =
    "float4 corner(uint index : SV_VertexID) : SV_Position {\n"
    "  return float4(index == 2 ? 0.9 : -0.9, index == 1 ? 0.9 : -0.9, 0, 1);\n"
    "}\n"
    "float4 shade(float4 pixel : SV_Position) : SV_Target { return float4(pixel.xy / 128, 0, 1); }\n";

#define CHECK(call) check(call, #call)

static void check(HRESULT result, const char *call) {
  if (FAILED(result)) {
    fprintf(stderr, "%s failed with %lx\n", call, (unsigned long)result);
    exit(1);
  }
}

static ID3DBlob *compile(const char *entry, const char *profile) {
  ID3DBlob *code;
  CHECK(D3DCompile(SHADERS, sizeof SHADERS - 1, NULL, NULL, NULL, entry, profile, 0, 0, &code, NULL));
  return code;
}

static void bind_shaders(ID3D11Device *device, ID3D11DeviceContext *context) {
  ID3DBlob *corner = compile("corner", "vs_4_0"), *shade = compile("shade", "ps_4_0");
  ID3D11VertexShader *vertex;
  ID3D11PixelShader *pixel;
  CHECK(ID3D11Device_CreateVertexShader(device, ID3D10Blob_GetBufferPointer(corner), ID3D10Blob_GetBufferSize(corner), NULL, &vertex));
  CHECK(ID3D11Device_CreatePixelShader(device, ID3D10Blob_GetBufferPointer(shade), ID3D10Blob_GetBufferSize(shade), NULL, &pixel));
  ID3D11DeviceContext_VSSetShader(context, vertex, NULL, 0);
  ID3D11DeviceContext_PSSetShader(context, pixel, NULL, 0);
  ID3D11VertexShader_Release(vertex);
  ID3D11PixelShader_Release(pixel);
  ID3D11DeviceContext_IASetPrimitiveTopology(context, D3D11_PRIMITIVE_TOPOLOGY_TRIANGLELIST);
  ID3D11DeviceContext_RSSetViewports(context, 1, &((D3D11_VIEWPORT){.Width = SIDE, .Height = SIDE, .MaxDepth = 1}));
}

static unsigned hash_of(ID3D11DeviceContext *context, ID3D11Resource *picture, ID3D11Resource *staging) {
  D3D11_MAPPED_SUBRESOURCE mapped;
  ID3D11DeviceContext_CopyResource(context, staging, picture);
  CHECK(ID3D11DeviceContext_Map(context, staging, 0, D3D11_MAP_READ, 0, &mapped));
  const unsigned char *bytes = mapped.pData;
  unsigned hash = 0;
  for (int row = 0; row < SIDE; row++) {
    for (int byte = 0; byte < 4 * SIDE; byte++) {
      hash = hash * 31 + bytes[row * mapped.RowPitch + byte];
    }
  }
  ID3D11DeviceContext_Unmap(context, staging, 0);
  return hash;
}

int main(int count, char **arguments) {
  const DXGI_SWAP_CHAIN_DESC chain = {
      .BufferDesc = {.Width = SIDE, .Height = SIDE, .Format = DXGI_FORMAT_R8G8B8A8_UNORM},
      .SampleDesc.Count = 1,
      .BufferUsage = DXGI_USAGE_RENDER_TARGET_OUTPUT,
      .BufferCount = 1,
      .OutputWindow = CreateWindowA("static", "", WS_POPUP | WS_VISIBLE, 0, 0, SIDE, SIDE, NULL, NULL, NULL, NULL),
      .Windowed = TRUE,
  };
  IDXGISwapChain *swapchain;
  ID3D11Device *device;
  ID3D11DeviceContext *context;
  CHECK(D3D11CreateDeviceAndSwapChain(NULL, D3D_DRIVER_TYPE_HARDWARE, NULL, 0, NULL, 0, D3D11_SDK_VERSION, &chain, &swapchain, &device, NULL, &context));
  ID3DUserDefinedAnnotation *labels;
  CHECK(ID3D11DeviceContext_QueryInterface(context, &IID_ID3DUserDefinedAnnotation, (void **)&labels));

  ID3D11Texture2D *picture, *staging;
  ID3D11RenderTargetView *target;
  D3D11_TEXTURE2D_DESC description;
  CHECK(IDXGISwapChain_GetBuffer(swapchain, 0, &IID_ID3D11Texture2D, (void **)&picture));
  CHECK(ID3D11Device_CreateRenderTargetView(device, (ID3D11Resource *)picture, NULL, &target));
  ID3D11Texture2D_GetDesc(picture, &description);
  description.Usage = D3D11_USAGE_STAGING;
  description.BindFlags = 0;
  description.CPUAccessFlags = D3D11_CPU_ACCESS_READ;
  CHECK(ID3D11Device_CreateTexture2D(device, &description, NULL, &staging));
  bind_shaders(device, context);

  for (int frame = 0; frame < FRAMES; frame++) {
    const float background[] = {0, 0, (float)frame / FRAMES, 1};
    ID3DUserDefinedAnnotation_BeginEvent(labels, L"paint");
    ID3D11DeviceContext_OMSetRenderTargets(context, 1, &target, NULL);
    ID3D11DeviceContext_ClearRenderTargetView(context, target, background);
    ID3D11DeviceContext_Draw(context, 3, 0);
    ID3DUserDefinedAnnotation_EndEvent(labels);
    printf("hash of frame %d: %08x\n", frame, hash_of(context, (ID3D11Resource *)picture, (ID3D11Resource *)staging));
    CHECK(IDXGISwapChain_Present(swapchain, 0, 0));
  }
  // Wine then ends DXVK's threads in the middle of their calls, which the validation layer does not survive.
  if (count > 1 && strcmp(arguments[1], "--leak") == 0) {
    return 0;
  }
  ID3D11DeviceContext_ClearState(context);
  IUnknown *const objects[] = {(IUnknown *)target,    (IUnknown *)picture, (IUnknown *)staging, (IUnknown *)labels,
                               (IUnknown *)swapchain, (IUnknown *)context, (IUnknown *)device};
  for (size_t index = 0; index < ARRAYSIZE(objects); index++) {
    IUnknown_Release(objects[index]);
  }
  return 0;
}
