import torch
from kornia import augmentation, color, enhance, filters, geometry, losses, metrics, morphology


def image(channels=3):
    return torch.rand(2, channels, 8, 10, requires_grad=True)


def learnt(*shape):
    return torch.randn(shape, requires_grad=True)


def near_identity(size):
    return (torch.eye(size) + 0.02 * torch.randn(2, size, size)).requires_grad_()


def calls():
    for space in ("grayscale", "hsv", "hls", "lab", "luv", "xyz", "ycbcr", "yuv", "bgr"):
        yield getattr(color, f"rgb_to_{space}"), (image(),)
    yield color.hsv_to_rgb, (image(),)
    yield color.rgb_to_yuv420, (image(),)
    yield color.raw_to_rgb, (image(1), color.CFA.BG)

    yield filters.gaussian_blur2d, (image(), (3, 3), (1.0, 1.0))
    for fn in (filters.box_blur, filters.median_blur, filters.laplacian, filters.blur_pool2d):
        yield fn, (image(), 3)
    for fn in (filters.sobel, filters.spatial_gradient, filters.canny):
        yield fn, (image(),)
    yield filters.filter2d, (image(), learnt(1, 3, 3))
    yield filters.bilateral_blur, (image(), 3, 0.1, (1.0, 1.0))
    yield filters.guided_blur, (image(), image(), 3, 0.1)

    for fn in (enhance.adjust_gamma, enhance.adjust_hue, enhance.adjust_saturation):
        yield fn, (image(), 0.7)
    yield enhance.normalize, (image(), torch.rand(3), torch.rand(3) + 0.5)
    yield enhance.denormalize, (image(), torch.rand(3), torch.rand(3) + 0.5)
    yield enhance.normalize_min_max, (image(),)
    yield enhance.equalize, (image().detach(),)
    yield enhance.sharpness, (image(), 0.5)
    yield enhance.solarize, (image(),)
    yield enhance.zca_whiten, (learnt(12, 4),)
    yield enhance.histogram, (torch.rand(2, 10), torch.linspace(0, 1, 8), torch.tensor(0.1))

    for fn in (morphology.dilation, morphology.erosion, morphology.opening):
        yield fn, (image(), torch.ones(3, 3))

    yield geometry.resize, (image(), (5, 7))
    yield geometry.rotate, (image(), torch.tensor([20.0, -35.0]))
    yield geometry.warp_affine, (image(), near_identity(3)[:, :2].detach().clone(), (6, 6))
    yield geometry.warp_perspective, (image(), near_identity(3), (6, 6))
    yield geometry.pyrdown, (image(),)
    yield geometry.center_crop, (image(), (4, 4))
    yield geometry.transform_points, (near_identity(4), learnt(2, 5, 3))
    yield geometry.axis_angle_to_rotation_matrix, (learnt(4, 3),)
    yield geometry.quaternion_to_rotation_matrix, (learnt(4, 4),)
    yield geometry.rotation_matrix_to_quaternion, (near_identity(3),)
    yield geometry.inverse_transformation, (near_identity(4),)
    yield geometry.find_homography_dlt, (torch.rand(2, 8, 2), torch.rand(2, 8, 2))
    yield geometry.spatial_soft_argmax2d, (image(),)
    yield geometry.depth_to_3d, (image(1), near_identity(3))

    labels = torch.randint(0, 3, (2, 8, 10))
    for fn in (losses.dice_loss, losses.lovasz_softmax_loss):
        yield fn, (image(), labels)
    yield losses.focal_loss, (image(), labels, 0.5)
    yield losses.ssim_loss, (image(), image(), 3)
    yield losses.total_variation, (image(),)
    yield losses.kl_div_loss_2d, (image(), image().detach())
    yield metrics.psnr, (image(), image(), 1.0)
    yield metrics.confusion_matrix, (labels, labels.roll(1, 2), 3)

    yield augmentation.RandomAffine(30.0, p=1.0), (image(),)
    yield augmentation.RandomGaussianNoise(p=1.0), (image(),)
    yield augmentation.ColorJiggle(0.1, 0.1, 0.1, 0.1, p=0.5), (image(),)
    yield augmentation.RandomErasing(p=1.0), (image(),)
