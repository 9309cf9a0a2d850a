import ij.*;
import ij.gui.*;
import ij.io.*;
import ij.process.*;
import java.awt.geom.Ellipse2D;
import java.io.*;
import java.util.*;
import java.util.zip.*;

/** For test_imagej.py: fills ours.zip, and saves ROIs of each kind beside their pixels. */
public class Rois {
    static final Random RANDOM = new Random(0);

    public static void main(String[] arguments) throws IOException {
        ImagePlus stack = IJ.createImage("", "16-bit black", 80, 60, 3);
        try (var in = new ZipInputStream(new FileInputStream("ours.zip"));
                var out = new ZipOutputStream(new FileOutputStream("again.zip"))) {
            for (ZipEntry entry; (entry = in.getNextEntry()) != null; ) {
                Roi roi = new RoiDecoder(in.readAllBytes(), entry.getName()).getRoi();
                ImageProcessor slice = stack.getStack().getProcessor(roi.getPosition());
                slice.setValue(Integer.parseInt(roi.getName().split(" ")[0]));
                slice.fill(roi);
                out.putNextEntry(new ZipEntry(entry.getName()));
                out.write(RoiEncoder.saveAsByteArray(roi));
            }
        }
        IJ.saveAsTiff(stack, "ours.tif");

        for (int number = 0; number < 20; number++) {
            double x = between(-4, 30), y = between(-4, 20), w = between(9, 55), h = between(9, 45);
            int left = (int) x, top = (int) y, width = (int) w, height = (int) h;
            FloatPolygon nodes = new FloatPolygon();
            for (int node = 0; node < 7; node++) nodes.addPoint(between(-4, 84), between(-4, 64));
            PolygonRoi polygon = new PolygonRoi(nodes, Roi.POLYGON);
            PolygonRoi spline = new PolygonRoi(nodes.duplicate(), Roi.POLYGON);
            spline.fitSpline();
            Roi oval = new OvalRoi(left, top, width, height);
            Map<String, Roi> rois = new HashMap<>();
            rois.put("rectangle", new Roi(left, top, width, height));
            rois.put("fine-rectangle", new Roi(x, y, w, h));
            rois.put("rounded", new Roi(left, top, width, height, 12));
            rois.put("oval", oval);
            rois.put("fine-oval", new OvalRoi(x, y, w, h));
            rois.put("polygon", new PolygonRoi(polygon.getPolygon(), Roi.POLYGON));
            rois.put("freehand", new PolygonRoi(nodes.duplicate(), Roi.FREEROI));
            rois.put("traced", new PolygonRoi(oval.getPolygon(), Roi.TRACED_ROI));
            rois.put("ellipse", new EllipseRoi(x, y, x + w, y + h, 0.6));
            rois.put("rotated", new RotatedRectRoi(x, y, x + w, y + h, 9));
            rois.put("composite", new ShapeRoi(polygon).xor(new ShapeRoi(oval)));
            rois.put("curved", new ShapeRoi(new Ellipse2D.Double(x, y, w, h)));
            rois.put("spline", spline);
            for (var entry : rois.entrySet()) {
                String name = entry.getKey() + "-" + number;
                RoiEncoder.save(entry.getValue(), name + ".roi");
                ImageProcessor pixels = new ByteProcessor(80, 60);
                pixels.setValue(1);
                pixels.fill(RoiDecoder.open(name + ".roi"));
                IJ.saveAsTiff(new ImagePlus("", pixels), name + ".tif");
            }
        }
        Roi placed = new Roi(5, 6, 1, 1);
        placed.setPosition(2, 2, 4);
        RoiEncoder.save(placed, "placed.roi");
    }

    static double between(double low, double high) {
        return low + (high - low) * RANDOM.nextDouble();
    }
}
